// Random kernels, made of the indices, guards, loops and waits that the CPU device's loops treat
// specially, give the same values and the same error as on fibers. KILN_TEST_SEEDS="first count"
// chooses others than the usual few.
#include <cstdlib>
#include <sstream>

#include "codegen/random/dice.hpp"
#include "cpu/both_ways.hpp"

using namespace kiln;
using namespace testing;
using random_programs::Dice;

namespace {

using Word = Var<unsigned>;

/// Which threads come to a statement together.
enum class Together { block, warp, none };

/// Each thread mixes what it reads into one word, and stores that now and then. Nothing races.
class Author {
 public:
  Author(Dice dice, bool waits, Span<unsigned> out, Span<const unsigned> line,
         Span<const unsigned, 2> table, const Var<int>& number)
      : dice_(dice),
        out_(out),
        line_(line),
        table_(table),
        own_(local<unsigned>(4)),
        waits_(waits) {
    const Var<int> x = thread_idx().x, y = thread_idx().y;
    varying_ = {global_id(0), global_id(0), global_id(1)};
    if (dice_.one_in(2)) varying_.emplace_back(block_idx().x * block_dim().x + x);
    if (dice_.one_in(3)) varying_.insert(varying_.end(), {x, y});
    uniform_ = {number, line.size(), table.extent(1), cast<Index>(line[2] % 50)};
    if (waits_) {
      varying_.emplace_back(lane_id());
      uniform_.emplace_back(block_idx().x);
      board_.emplace(shared<unsigned>(1024));
      (*board_)[rank_] = 0;
      syncthreads();
    }
  }

  void write() {
    // Only tests that come before every effect can become the bounds of a loop.
    const int guards = dice_.one_in(2) ? dice_.between(1, 3) : 0;
    for (int k = 0; k < guards; ++k) return_if(test(1, 2));
    for (auto k : range(4)) own_[k] = 0;
    statements(guards == 0 ? 3 : 1, Together::block, false);
    out_[id_] = word_ + own_[0] + own_[3];
  }

 private:
  Var<Index> small() { return dice_.between(-3, 40); }
  Var<Index> pick(const std::vector<Var<Index>>& terms) {
    return terms[static_cast<std::size_t>(dice_.below(std::ssize(terms)))];
  }
  Var<Index> uniform() { return dice_.one_in(3) ? small() : pick(uniform_); }

  template <class T>
  Var<Index> combined(const Var<T>& a, const Var<T>& b) {
    const T factor = static_cast<T>(dice_.among({2, 3, -1, 17}));
    switch (dice_.below(13)) {
      case 0: return cast<Index>(a - b);
      case 1: return cast<Index>(b - a);
      case 2: return cast<Index>(a * factor + b);
      case 3: return cast<Index>(min(a, b));
      case 4: return cast<Index>(max(a, b));
      case 5: return cast<Index>(a / b);
      case 6: return cast<Index>(a % b);
      case 7: return cast<Index>(a & 15);
      case 8: return cast<Index>(a >> 3);
      case 9: return cast<Index>(select(a == b, factor, a));
      case 10: return cast<Index>(a * b);
      case 11: return cast<Index>(select(compared(a, b), a, factor));
      default: return cast<Index>(a + b);
    }
  }

  Var<Index> index(int depth = 2) {
    if (depth == 0 || dice_.one_in(4)) return dice_.one_in(8) ? uniform() : pick(varying_);
    const Var<Index> a = index(depth - 1);
    const Var<Index> b = dice_.one_in(6) ? index(0) : uniform();
    switch (dice_.below(9)) {
      case 0: return cast<Index>(cast<std::uint8_t>(a + b + 200));
      case 1: return cast<Index>(cast<short>(a + 32700)) - 32700;
      case 2: return cast<Index>(cast<unsigned>(a) - cast<unsigned>(b)) % 5000;
      case 3:
      case 4:
      case 5: return combined<int>(cast<int>(a), cast<int>(b));
      default: return combined<Index>(a, b);
    }
  }

  Var<bool> compared(const Var<Index>& a, const Var<Index>& b) {
    switch (dice_.below(7)) {
      case 0: return a == b;
      case 1: return a != b;
      case 2: return a >= b;
      case 3: return b < a;
      case 4: return a <= b;
      default: return a < b;
    }
  }

  Var<bool> test(int depth = 1, int index_depth = 1) {
    if (depth > 0 && dice_.one_in(3)) {
      const bool is_or = dice_.one_in(2);
      const auto part = [&] { return test(depth - 1, index_depth); };
      const Var<bool> first = part();
      return is_or ? Var<bool>(first || part()) : Var<bool>(first && !part());
    }
    if (dice_.one_in(8)) return (word_ & 3U) != 0;
    const Var<Index> a = index(index_depth);
    return compared(a, uniform());
  }

  void mix(const Word& value) { word_ = word_ * 31U + value; }

  void read() {
    const Var<Index> i = index(), n = line_.size();
    switch (dice_.below(14)) {
      case 0:
        return mix(dice_.one_in(2) ? Word(line_[i])
                                   : Word(select(test(), line_[i], line_[uniform()])));
      case 1: return mix(table_(pick(uniform_) % 4, i));
      case 2:
      case 3: return mix(select(i >= 0 && i < n, line_[i], 7U));
      case 4:
      case 5: return mix(line_[clamp(i, Index{0}, n - 1)]);
      case 6: return mix(line_[floor_mod(i, n)]);
      case 7: return mix(line_[line_[abs(i) % n] % n]);
      case 8: return mix(searched(line_, i));
      case 9: (dice_.one_in(2) ? own_ : own_.slice(2, 4))[i & 1] += word_; return;
      case 10: {
        const Var<Index> row = index(1);
        if_(row >= 0 && row < table_.extent(0) && i >= 0 && i < table_.extent(1),
            [&] { mix(table_[row][i]); });
        return;
      }
      default: if_(i >= 0 && i < n, [&] { mix(line_[i]); });
    }
  }

  static Word searched(const Span<const unsigned>& line, const Var<Index>& start) {
    static const auto search =
        device_function([](Span<const unsigned> in, Var<Index> from) -> Word {
          return_if(from < 0, 1U);
          for (auto k : range(from, min(from + 3, in.size()))) return_if(in[k] % 3 == 0, in[k]);
          return 2U;
        });
    return search(line, start);
  }

  void wait(Together together) {
    // Only the same tree gives the same.
    const auto join = [](auto a, auto b) { return a * 3U + b; };
    const int width = dice_.among({32, 32, 8, 2});
    switch (dice_.below(together == Together::block ? 14 : 7)) {
      case 0: return mix(shfl_down(word_, dice_.between(-2, 17), {.width = width}));
      case 1: return mix(shfl_up(word_, cast<int>(uniform()), {.width = width}));
      case 2: return mix(shfl_xor(word_, dice_.between(1, 9), {.width = width}));
      case 3: return mix(shfl(word_, index(1), {.width = width}));
      case 4:
        return mix(dice_.one_in(2) ? Word(ballot(test())) : Word(cast<unsigned>(warp_all(test()))));
      case 5: return mix(warp_reduce(word_, join, {.width = width}));
      case 6: return mix(warp_scan(word_, join, {.width = width}));
      case 7: return mix(block_reduce(word_, join));
      case 8: return mix(block_scan(word_, join));
      case 9: return mix(block_exclusive_scan(word_, 5U, join));
      case 10: return mix(cast<unsigned>(syncthreads_count(test())));
      default:
        if_(test(), [&] { (*board_)[rank_] = word_; });
        syncthreads();
        mix((*board_)[abs(index()) % (block_dim().x * block_dim().y)]);
        syncthreads();
    }
  }

  void loop(int depth, Together together) {
    const bool jumps = dice_.one_in(4);
    const auto run = [&](auto&& trips, bool is_uniform) {
      for (auto k : trips) {
        std::vector<Var<Index>>& terms = is_uniform && !jumps ? uniform_ : varying_;
        terms.emplace_back(k);
        if (jumps) dice_.one_in(2) ? break_if(test()) : continue_if(test());
        statements(depth - 1, is_uniform && !jumps ? together : Together::none, true);
        terms.pop_back();
      }
    };
    const Var<Index> stop = min(uniform(), Index{30});
    switch (dice_.below(8)) {
      case 4:
        return run(range(cast<int>(index(0)), cast<int>(stop), cast<int>(pick(uniform_) % 40 - 20)),
                   false);
      case 5: return strided_while(depth);
      case 0: return run(range(-1, dice_.between(0, 3)), true);
      case 1: return run(range(stop, Index{-2}, -dice_.between(1, 3)), true);
      case 2: return run(range(global_id(0), line_.size(), global_size(0) + 30), false);
      case 3: return run(range(max(index(1), Index{-9}), stop + 20, dice_.among({1, 16})), false);
      default: return run(range(stop), true);
    }
  }

  void strided_while(int depth) {
    Var<int> k = block_idx().x * block_dim().x + thread_idx().x;
    while_([&] { return k < line_.size(); },
           [&] {
             varying_.emplace_back(k);
             statements(depth - 1, Together::none, true);
             varying_.pop_back();
             k += block_dim().x * grid_dim().x;
           });
    if (dice_.one_in(4)) mix(cast<unsigned>(k));
  }

  /// A loop whose trips differ from warp to warp.
  void warp_loop(int depth) {
    const Var<int> warp = cast<int>(global_id(0) / 32);
    for (auto k : range(warp % 3, 4)) {
      break_if(warp + k == 5);
      statements(depth - 1, Together::warp, true);
    }
  }

  void statement(int depth, Together together, bool is_in_loop) {
    const auto arm = [&](Together inner) {
      return [&, inner] { statements(depth - 1, inner, is_in_loop); };
    };
    const bool may_wait = waits_ && together != Together::none;
    switch (depth == 0 ? dice_.below(6) : dice_.below(14)) {
      case 0: out_[id_] = word_; return;
      case 1: return dice_.one_in(3) ? return_if(test()) : read();
      case 2:
      case 3:
      case 4: return may_wait ? wait(together) : read();
      case 6: if_(test(), arm(Together::none)); return;
      case 7: if_(test(), arm(Together::none)).else_(arm(Together::none)); return;
      case 8: if_(compared(pick(uniform_), 20), arm(together)).else_(arm(together)); return;
      case 9:
      case 10: return loop(depth, together);
      case 11:
        if (may_wait)
          dice_.one_in(2) ? warp_loop(depth) : void(if_(thread_idx().x < 32, arm(Together::warp)));
        return;
      case 12:
        varying_.push_back(index());
        statements(depth - 1, together, is_in_loop);
        return varying_.pop_back();
      default: return read();
    }
  }

  void statements(int depth, Together together, bool is_in_loop) {
    for (int k = dice_.between(1, is_in_loop ? 2 : depth + 2); k > 0; --k)
      statement(depth, together, is_in_loop);
  }

  Dice dice_;
  Span<unsigned> out_;
  Span<const unsigned> line_;
  Span<const unsigned, 2> table_;
  Span<unsigned> own_;
  std::optional<Span<unsigned>> board_;
  bool waits_;
  std::vector<Var<Index>> varying_, uniform_;
  Var<Index> id_ = global_id(1) * global_size(0) + global_id(0);
  Var<int> rank_ = thread_idx().y * block_dim().x + thread_idx().x;
  Word word_ = 1U;
};

/// Returns whether the kernel ran as loops.
bool check_seed(std::uint64_t seed) {
  Dice dice(seed);
  const Dim3 block = dice.among<Dim3>({{64}, {96}, {32, 3}, {64, 2}, {256}, {32}, {50}, {7, 5}});
  const Dim3 grid = dice.among<Dim3>({{1}, {1}, {3}, {2, 2}});
  const int length = dice.between(3, 400), spacing = dice.one_in(4) ? 2 : 1,
            number = dice.between(-2, 70);
  std::vector<unsigned> numbers(4000);
  for (unsigned& each : numbers) each = static_cast<unsigned>(dice.below(1000));
  const auto data = to_device(numbers);
  const bool checks = dice.one_in(4), waits = dice.one_in(2);

  const auto launch = [&](KernelOptions options, View<unsigned> out) {
    if (checks) options.checks = true;
    kernel([&](Span<unsigned> to, Span<const unsigned> line, Span<const unsigned, 2> table,
               Var<int> n) { Author(dice, waits, to, line, table, n).write(); },
           options)({grid, block}, out, data.slice(0, length * spacing, spacing),
                    data.slice(0, 10 * length).reshape(10, length), number);
  };
  const Index size = detail::volume(grid) * detail::volume(block);
  const auto got = outcome_of<unsigned>(false, size, launch);
  if (!got.ran_as_loops) return false;
  const auto wanted = outcome_of<unsigned>(true, size, launch);
  INFO("seed ", seed, ": ", got.error, " / ", wanted.error);
  CHECK(got.values == wanted.values);
  // Fibers of different blocks race to report.
  CHECK(got.error.empty() == wanted.error.empty());
  if (detail::volume(grid) == 1) CHECK(got.error == wanted.error);
  return true;
}

TEST_CASE("random kernels give the same as loops and on fibers") {
  const DeviceScope scope(Device::cpu());
  const CaughtWarnings of_idle_blocks;
  const testing::Seeds seeds(40);
  unsigned as_loops = 0;
  for (unsigned seed = seeds.first; seed < seeds.end(); ++seed)
    as_loops += check_seed(seed) ? 1U : 0U;
  CHECK(as_loops >= seeds.count * 3 / 4);
}

}  // namespace
