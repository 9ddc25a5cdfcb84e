// Random programs give the same result in plain C++ and through tracing, the passes and the
// printer. KILN_TEST_SEEDS="first count" chooses others than the usual few.
#include <cstdio>
#include <cstdlib>

#include "support/random_program.hpp"
#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

namespace {

struct Traced {
  template <class T>
  using Value = Var<T>;
  using Array = Span<int>;

  static Var<Index> thread() { return global_id(); }

  static void branch(auto first, auto on_first, auto second, auto on_second, auto otherwise) {
    if_(first(), on_first).else_if_(second(), on_second).else_(otherwise);
  }

  static void count(const Var<int>& start, const Var<int>& stop, int step, auto body) {
    for (auto i : range(start, stop, step)) body(i);
  }

  static void loop(auto condition, auto body) { while_(condition, body); }

  static void jump_if(const Var<bool>& condition, bool breaks) {
    if_(condition, [=] { breaks ? break_() : continue_(); });
  }
};

struct Plain {
  template <class T>
  using Value = T;

  struct Array {
    struct Rows {
      Array operator[](int row) const { return {data + row * 4 * stride, stride}; }
      int* data;
      Index stride;
    };

    int& operator[](Index at) const { return data[at * stride]; }
    static Index size() { return random_program_elements; }
    Array slice(None /*start*/, None /*stop*/, int /*backward*/) const {
      return {&(*this)[size() - 1], -stride};
    }
    Rows reshape(int /*two*/, int /*four*/) const { return {data, stride}; }

    int* data;
    Index stride;
  };

  struct Jump {
    bool breaks;
  };

  static Index thread() { return 0; }

  static void branch(auto first, auto on_first, auto second, auto on_second, auto otherwise) {
    first() ? on_first() : second() ? on_second() : otherwise();
  }

  /// Returns whether the loop goes on.
  static bool trip(auto body) {
    try {
      body();
      return true;
    } catch (const Jump& jump) {
      return !jump.breaks;
    }
  }

  static void count(int start, int stop, int step, auto body) {
    for (int i = start; (step > 0 ? i < stop : i > stop) && trip([&] { body(i); });) i += step;
  }

  static void loop(auto condition, auto body) {
    while (condition() && trip(body)) {
    }
  }

  static void jump_if(bool condition, bool breaks) {
    if (condition) throw Jump{breaks};
  }
};

bool agrees(Seed seed, int statements) {
  constexpr int size = random_program_elements;
  Ints expected(2 * size);
  for (std::size_t k = 0; k < expected.size(); ++k) expected[k] = seed[1000 + k].below(2001) - 1000;
  auto memory = to_device(expected);

  // Views that overlap take the general variant.
  const int second = seed[2000].below(2) == 0 ? size : 3;
  RandomProgram<Plain>({expected.data(), 1}, {expected.data() + second, 1}).run(seed, statements);
  const auto body = [&](Span<int> a, Span<int> b) {
    RandomProgram<Traced>(a, b).run(seed, statements);
  };
  kernel(body, {.checks = seed[2001].below(2) == 0, .fma = false})(
      {1, 1}, memory.slice(0, size), memory.slice(second, second + size));
  return to_host(memory) == expected;
}

}  // namespace

TEST_CASE("random programs agree with plain C++") {
  constexpr int statements = 6;
  unsigned first = 0, count = 16;
  if (const char* chosen = std::getenv("KILN_TEST_SEEDS"))
    REQUIRE(std::sscanf(chosen, "%u %u", &first, &count) == 2);
  for (unsigned seed = first; seed < first + count; ++seed) {
    int shortest = statements + 1;
    while (shortest > 0 && !agrees(Seed(0)[seed], shortest - 1)) --shortest;
    INFO("seed ", seed, " fails with its first ", shortest, " statements");
    CHECK(shortest > statements);
  }
}
