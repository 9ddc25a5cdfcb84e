// kiln's algorithms beside CUB's. kiln's times include getting and clearing its scratch memory.
#include <cstdint>
#include <cstring>
#include <random>

#include <kiln/algorithm.hpp>

#include "baselines/cub.hpp"
#include "harness.hpp"

using namespace kiln;
using namespace harness;

namespace {

constexpr int largest = 1 << 28;
constexpr int odd_size = 100'000'007;

template <class T>
Array<T> random_bits(int count) {
  std::mt19937_64 engine(std::random_device{}());
  std::vector<std::uint64_t> words(static_cast<std::size_t>(count) * sizeof(T) / 8);
  for (std::uint64_t& word : words) word = engine();
  std::vector<T> values(static_cast<std::size_t>(count));
  std::memcpy(values.data(), words.data(), values.size() * sizeof(T));
  return to_device(values);
}

std::string title(const std::string& name, int size) {
  const auto bits = static_cast<unsigned>(size);
  return name + ", " +
         (std::has_single_bit(bits) ? "2^" + std::to_string(std::countr_zero(bits))
                                    : std::to_string(size));
}

template <class A, class B>
void require_equal(const A& ours, const B& theirs, const std::string& what) {
  require(all(ours == theirs).item(), what + " differs from its baseline");
}

void race(const std::string& name, int size, const Work& ours, const Work& theirs,
          double bytes_each) {
  compare_on_device(title(name, size), ours, {"CUB", theirs}, {.bytes = bytes_each * size});
}

void race_floats() {
  const auto values = to_device(random_floats(largest));
  auto ours = empty<float>(largest), theirs = empty<float>(largest);
  for (const int n : {1 << 12, 1 << 20, 1 << 24, odd_size, largest}) {
    const auto x = values.slice(0, n);
    Array<float, 0> total;
    race(
        "sum of f32", n, [&] { total = sum(x); },
        [&] { with_cub::Rows<float>{x.data(), 1, n}.sum(theirs.data()); }, 4);
    require_close({total.item()}, {theirs[0].item()}, 0.1f, "sum");
  }
  race(
      "inclusive_scan of f32", largest, [&] { inclusive_scan(ours, values); },
      [&] { with_cub::Rows<float>{values.data(), 1, largest}.inclusive_sum(theirs.data()); }, 8);
  require(maximum(abs(ours - theirs)).item() < 1, "the scan of f32 differs from its baseline");
}

void race_selections() {
  const auto values = to_device(random_floats(largest));
  auto ours = zeros<float>(largest), theirs = zeros<float>(largest);
  auto places = zeros<Index>(2);
  Array<Index, 0> found;
  for (const int n : {1 << 20, 1 << 24, odd_size, largest}) {
    const auto x = values.slice(0, n);
    const with_cub::Rows<float> row{x.data(), 1, n};
    race("argmax of f32", n, [&] { found = argmax(x); }, [&] { row.argmax(places.data()); }, 4);
    require_equal(found, places[0], "argmax");
    for (const float limit : {0.0f, 0.9f}) {
      race(
          limit == 0 ? "copy_if of half" : "copy_if of a twentieth", n,
          [&] { found = copy_if(ours, x, x > limit); },
          [&] { row.copy_above(theirs.data(), places.data(), limit); }, 6 - 2 * limit);
      require_equal(found, places[0], "the count of copy_if");
      require_equal(ours, theirs, "copy_if");
    }
  }

  constexpr int n = 1 << 26;
  auto keys = empty<int>(n), our_keys = zeros<int>(n), their_keys = zeros<int>(n);
  const auto x = values.slice(0, n);
  for (const int run : {4, 1000}) {
    inclusive_scan(keys, values.slice(n, 2 * n) > 1 - 2.0f / static_cast<float>(run));
    race(
        "reduce_by_key, runs of " + std::to_string(run), n,
        [&] { found = reduce_by_key(our_keys, ours, keys, x); },
        [&] {
          with_cub::Rows<float>{x.data(), 1, n}.sum_by_key(their_keys.data(), theirs.data(),
                                                           places.data(), keys.data());
        },
        8 + 8.0 / run);
    require_equal(our_keys, their_keys, "the keys of reduce_by_key");
    require(maximum(abs(ours - theirs)).item() < 0.01f, "reduce_by_key differs from its baseline");
  }
}

void race_scans(const Array<unsigned>& values) {
  for (const int n : {1 << 12, 1 << 20, 1 << 24, odd_size, largest}) {
    const auto x = values.slice(0, n);
    auto ours = empty<unsigned>(n), theirs = empty<unsigned>(n);
    race(
        "inclusive_scan of u32", n, [&] { inclusive_scan(ours, x); },
        [&] { with_cub::inclusive_sum(theirs.data(), x.data(), n); }, 8);
    require_equal(ours, theirs, "the scan");
  }
}

void race_histograms() {
  const auto samples = random_bits<std::uint8_t>(largest);
  auto ours = empty<unsigned>(256), theirs = empty<unsigned>(256);
  for (const int n : {1 << 12, 1 << 20, 1 << 24, odd_size, largest}) {
    const auto x = samples.slice(0, n);
    race(
        "histogram of u8", n, [&] { histogram(ours, x); },
        [&] { with_cub::histogram(theirs.data(), x.data(), n); }, 1);
    require_equal(ours, theirs, "the histogram");
  }
}

/// kiln sorts in place, so `refill` puts the unsorted data back before each sample.
void race_sort(const std::string& name, int size, const Work& refill, const Work& ours,
               const Work& theirs) {
  compare_on_device(title(name, size), ours, {"CUB", theirs},
                    {.operations = size, .setup = refill});
  refill();
  ours();
}

void race_sort_of_keys(View<const unsigned> unsorted) {
  const int n = static_cast<int>(unsorted.size());
  auto ours = empty<unsigned>(n), theirs = empty<unsigned>(n);
  race_sort(
      "sort of u32", n, [&] { copy(ours, unsorted); }, [&] { sort(ours); },
      [&] { with_cub::sort(theirs.data(), unsorted.data(), n); });
  require_equal(ours, theirs, "the sort");
}

void race_sorts(const Array<unsigned>& bits) {
  for (const int n : {1 << 12, 1 << 20, 1 << 24, odd_size, 1 << 26})
    race_sort_of_keys(bits.slice(0, n));

  for (const int n : {1 << 20, 1 << 24, 1 << 26}) {
    const auto unsorted = bits.slice(0, 2 * n).reshape(2, n);
    auto ours = empty<unsigned>(2, n), theirs = empty<unsigned>(2, n);
    const Work baseline = [&] {
      with_cub::sort(theirs[0].data(), theirs[1].data(), unsorted[0].data(), unsorted[1].data(), n);
    };
    race_sort(
        "sort of u32 pairs", n, [&] { copy(ours, unsorted); }, [&] { sort(ours[0], ours[1]); },
        baseline);
    require_equal(ours, theirs, "the sort of pairs");
  }
}

const Group group("algorithms", [] {
  race_floats();
  race_selections();
  const auto bits = random_bits<unsigned>(largest);
  race_scans(bits);
  race_histograms();
  race_sorts(bits);
});

const Group plot_group(
    "plot-sort",
    [] {
      const auto bits = random_bits<unsigned>(largest);
      for (Index n = 1000; n <= largest; n = n * 7 / 4)
        add_point("sort of 32-bit keys", "keys", n, [&] { race_sort_of_keys(bits.slice(0, n)); });
    },
    Group::request);

}  // namespace
