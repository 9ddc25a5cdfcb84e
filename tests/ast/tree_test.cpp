// What the tree keeps, and what the verifier finds wrong with it.
#include <kiln/ast/build.hpp>
#include <kiln/ast/verify.hpp>
#include <kiln/codegen/print.hpp>

#include "ast/traced.hpp"

using namespace kiln;
using namespace kiln::detail;
using namespace testing;

struct Pair {
  char tag;
  double value;
};
KILN_STRUCT(Pair, tag, value);

namespace {

int count(const Program& program, Op op) {
  int found = 0;
  for_each_node(program, [&](NodeId, const Node& node) { found += node.is(op) ? 1 : 0; });
  return found;
}

Program doubling() {
  return trace_of<Span<int>>([](auto x) {
    const auto first = named("first", x[0] + 1);
    x[1] = first * 2;
  });
}

}  // namespace

TEST_CASE("types of one structure are one type, whether C++ or the run time describes them") {
  CHECK(&pointer_to(types::f32) == &pointer_to(type_of<float>()));
  CHECK(array_type(types::i32, 3) == type_of<std::array<int, 3>>());
  CHECK(array_type(types::i32, 3) != array_type(types::i32, 4));
  CHECK(array_type(types::i32, 3) != array_type(types::u32, 3));

  const Type& made =
      record_type(type_of<Pair>().name, {{"tag", &type_of<char>()}, {"value", &types::f64}});
  CHECK(made == type_of<Pair>());
  CHECK(made.size == sizeof(Pair));
  CHECK(made.fields[1].offset == offsetof(Pair, value));
}

TEST_CASE("a traced tree has whole collectives and atomics, and loads that keep their view") {
  const Program program = trace_of<Span<const float, 2>, Span<float>>([](auto x, auto total) {
    atomic_add(total[0], block_reduce(x(thread_idx().x, 1), std::plus{}));
  });
  CHECK(count(program, Op::block_reduce) == 1);
  CHECK(count(program, Op::atomic_add) == 1);
  CHECK(count(program, Op::load) == 1);
  for_each_node(program, [&](NodeId, const Node& node) {
    constexpr std::size_t pointer_and_two_axes = 7;
    if (node.is(Op::load)) CHECK(program[node.operands[0]].operands.size() == pointer_and_two_axes);
  });
}

TEST_CASE("the verifier blames kiln, and names the pass and the rule") {
  Program program = doubling();
  verify(program, "tracing");
  Region& body = program.kernel().body;
  const auto breaks = [&](const char* rule) {
    check_throws<InternalError>([&] { verify(program, "my_pass"); },
                                {"internal error: after my_pass", rule, "a bug in kiln"});
  };

  SUBCASE("scope") {
    std::ranges::reverse(body);
    breaks("used outside its scope");
  }
  SUBCASE("types") {
    body.back().value = make_integer(program, types::i64, 1);
    breaks("the two sides differ in type");
  }
  SUBCASE("loads") {
    body.back().value = body.back().target;
    breaks("memory is read without a load");
  }
  SUBCASE("jumps") {
    body.push_back({.kind = Statement::Kind::break_loop});
    breaks("a jump is outside all loops");
  }
  SUBCASE("operands") {
    const NodeId one = make_integer(program, types::i32, 1);
    body.back().value = add_node(program, {Op::add, &types::i32, {one}});
    breaks("wrong number of operands");
  }
}

TEST_CASE("an operation that no pass has lowered is not printed") {
  check_throws<InternalError>([] { print_program(doubling(), {}); },
                              {"no pass has lowered `element`"});
}
