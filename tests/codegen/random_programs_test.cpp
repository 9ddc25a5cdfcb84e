// Random programs give the same result in plain C++ and through tracing, the passes and the
// printer. KILN_TEST_SEEDS="first count" chooses others than the usual few, and
// KILN_TEST_EXPRESSION_SEEDS does so for the kernels of short expressions.
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <typeinfo>

#include "codegen/random/device.hpp"
#include "codegen/random/generator.hpp"
#include "codegen/random/listing.hpp"
#include "codegen/random/short_expressions.hpp"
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

struct Seeds : testing::Seeds {
  Seeds(const char* variable, unsigned usual_count) : testing::Seeds(usual_count, variable) {
    if (are_chosen) long_run.emplace();
  }

  std::optional<testing::WithoutCrossCheck> long_run;
};

/// Checks a kernel of short expressions, and returns how many values it could compare.
long check_expressions(unsigned seed) {
  const Program program = ShortExpressions(seed).make();
  DeviceBuffers buffers(program);
  launch(program, buffers, static_cast<Scalars*>(nullptr));
  const auto results = buffers.read();
  ShortReference reference(program);
  long compared = 0;
  for (const Node& expression : program.body.parts) {
    for (Index row = 0; row < program.rows; ++row) {
      const Result wanted = reference.evaluate(expression, row);
      if (!wanted) continue;
      ++compared;
      const Number got = reference.stored(expression, row, results);
      if (got == *wanted) continue;
      // NVIDIA's compilers do not always keep the sign of a zero that is chosen: see docs/math.md.
      if (kiln::Device::current().is_gpu() && reference.has_negative_zero(expression)) continue;
      FAIL_CHECK("seed ", seed, " gave ", text_of(got.value), ", not ", text_of(wanted->value),
                 ", where ", reference.variables(expression), " in ", text_of(expression));
      break;
    }
  }
  return compared;
}

}  // namespace

TEST_CASE("random programs agree with plain C++") {
  const Seeds seeds("KILN_TEST_SEEDS", 24);
  const testing::CaughtWarnings empty_blocks_and_hints;
  for (unsigned seed = seeds.first; seed < seeds.first + seeds.count; ++seed) {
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

TEST_CASE("short random expressions agree with plain C++") {
  const Seeds seeds("KILN_TEST_EXPRESSION_SEEDS", 4);
  std::atomic<unsigned> next = seeds.first;
  std::atomic<long> compared = 0;
  const auto work = [&] {
    for (unsigned seed = 0; (seed = next++) < seeds.first + seeds.count;) {
      try {
        compared += check_expressions(seed);
      } catch (const std::exception& error) {
        FAIL_CHECK("seed ", seed, " threw: ", std::string(error.what()));
      }
    }
  };
  std::vector<std::thread> threads(seeds.long_run ? std::thread::hardware_concurrency() : 1);
  for (std::thread& thread : threads) thread = std::thread(work);
  for (std::thread& thread : threads) thread.join();
  const long expressions = long{seeds.count} * ShortExpressions::count;
  std::printf("compared %ld values of %ld expressions\n", compared.load(), expressions);
  CHECK(compared > expressions * ShortExpressions::threads * 3 / 4);  // The rest are undefined.
}

TEST_CASE("the generators make every kind of node") {
  std::vector<Program> programs{ShortExpressions(0).make()};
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
