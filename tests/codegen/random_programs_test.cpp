// Random programs give the same result in plain C++ and through tracing, the passes and the
// printer. KILN_TEST_SEEDS="first count" chooses others than the usual few.
#include <cstdio>
#include <cstdlib>
#include <typeinfo>

#include "codegen/random/device.hpp"
#include "codegen/random/generator.hpp"
#include "codegen/random/listing.hpp"
#include "codegen/random/shrink.hpp"

using namespace random_programs;

namespace {

/// What went wrong, if anything. A program shrinks for as long as its `kind` stays the same.
struct Verdict {
  std::string kind{}, details{};
};

Verdict compare(const Program& program, const Outcome& wanted, const Outcome& got) {
  constexpr std::array errors{"no error", "BoundsError", "DivisionError", "AssertionError"};
  if (got.raised != wanted.raised)
    return {errors[std::size_t(got.raised)],
            std::string("wanted ") + errors[std::size_t(wanted.raised)]};
  for (std::size_t buffer = 0; buffer < got.buffers.size(); ++buffer) {
    for (std::size_t k = 0; k < got.buffers[buffer].size(); ++k) {
      if (got.buffers[buffer][k] == wanted.buffers[buffer][k]) continue;
      return {"a wrong value", "element " + std::to_string(k) + " of the buffer of " +
                                   text_of(program.arguments[buffer].type) + " is " +
                                   text_of(got.buffers[buffer][k].value) + ", not " +
                                   text_of(wanted.buffers[buffer][k].value)};
    }
  }
  return {};
}

Verdict judge(const Program& program) {
  try {
    return compare(program, Reference(program).outcome(), run_on_device(program));
  } catch (const std::exception& error) {
    return {typeid(error).name(), error.what()};
  }
}

std::string shrunk_listing(const Program& program, const std::string& kind) {
  const testing::WithoutCrossCheck quicker;
  const Program small =
      shrink(program, [&](const Program& each) { return judge(each).kind == kind; });
  return text_of(small) + "\n" + judge(small).details;
}

int count_nodes(const Node& node, Kind kind) {
  int count = node.kind == kind ? 1 : 0;
  for (const Node& part : node.parts) count += count_nodes(part, kind);
  return count;
}

}  // namespace

TEST_CASE("random programs agree with plain C++") {
  unsigned first = 0, count = 24;
  std::optional<testing::WithoutCrossCheck> long_run;
  if (const char* chosen = std::getenv("KILN_TEST_SEEDS")) {
    REQUIRE(std::sscanf(chosen, "%u %u", &first, &count) == 2);
    long_run.emplace();
  }
  const testing::CaughtWarnings empty_blocks_and_hints;
  for (unsigned seed = first; seed < first + count; ++seed) {
    CAPTURE(seed);
    // A crash or a hang would not say.
    std::printf("seed %u\n", seed);
    std::fflush(stdout);
    const Program program = make_program(seed);
    const Verdict verdict = judge(program);
    CHECK_MESSAGE(verdict.kind.empty(), verdict.kind, ": ", verdict.details);
    if (!verdict.kind.empty())
      MESSAGE("it shrinks to this ", shrunk_listing(program, verdict.kind));
  }
}

TEST_CASE("the generator makes every kind of node") {
  std::vector<Program> programs;
  for (std::uint64_t seed = 0; seed < 60; ++seed) programs.push_back(make_program(seed));
  for (int kind = 0; kind <= static_cast<int>(Kind::barrier); ++kind) {
    CAPTURE(kind);
    CHECK(std::any_of(programs.begin(), programs.end(), [&](const Program& program) {
      return count_nodes(program.body, static_cast<Kind>(kind)) > 0;
    }));
  }
}

TEST_CASE("a failing program shrinks to what makes it fail") {
  const auto has_barrier = [](const Program& program) {
    return count_nodes(program.body, Kind::barrier) > 0;
  };
  std::uint64_t seed = 0;
  while (!has_barrier(make_program(seed))) ++seed;
  const std::string listing = text_of(shrink(make_program(seed), has_barrier).body);
  CHECK(testing::contains(listing, "syncthreads();"));
  CHECK(std::count(listing.begin(), listing.end(), ';') == 1);
}
