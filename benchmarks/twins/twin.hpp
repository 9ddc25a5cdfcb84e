// Twins: small kernels that are written twice, in kiln as a user first would and in plain CUDA.
// The benchmark group `twins` times them, and the test `codegen/twins` compares their machine code.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <tuple>
#include <type_traits>
#include <vector>

#include <kiln/bench/work.hpp>
#include <kiln/kiln.hpp>

namespace twins {

using kiln::Index;
using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;

/// Both forms of a twin, on the same data.
struct Pair {
  std::function<void()> kiln;
  bool is_loop = false;
  /// Of the CUDA form. That of a `parallel_for` has a thread for each iteration, in several shapes.
  std::vector<kiln::Launch> launches;
  std::vector<std::string> arguments{};  ///< The bytes of each, for the CUDA form.
  kiln::bench::detail::Outputs outputs{};
  std::function<void()> capturing{};  ///< A `parallel_for` whose lambda captures its arguments.
};

/// The CUDA form takes the same arguments, with a pointer for each array, and then `sizes` as
/// `int`s. The arrays that are not const are the outputs.
class Race {
 public:
  Race(bool is_full_size, std::function<void(const Pair&)> judge)
      : is_full_size_(is_full_size), judge_(std::move(judge)) {}

  /// The machine code does not depend on the size, so the test takes the small one.
  int size(int full, int small) const { return is_full_size_ ? full : small; }

  template <class F, class... Args>
  void kernel(const kiln::Launch& launch, const std::vector<int>& sizes, F body, Args&&... args) {
    const auto ours = kiln::kernel(body);
    run({[&] { ours(launch, args...); }, false, {launch}}, sizes, args...);
  }

  /// Its sizes are the extents, and then `more`.
  template <std::size_t Rank, class F, class... Args>
  void parallel_for(const int (&extents)[Rank], std::vector<int> more, F body, Args&&... args) {
    Pair pair{[&] { kiln::parallel_for(std::to_array(extents), body, args...); }, true,
              one_thread_each({extents, extents + Rank})};
    pair.capturing = [&] {
      const auto loop = [&](auto&... indices) {
        std::tuple captures{captured(args)...};
        std::apply([&](auto&... each) { body(indices..., each...); }, captures);
      };
      kiln::parallel_for(std::to_array(extents), loop);
    };
    more.insert(more.begin(), extents, extents + Rank);
    run(std::move(pair), more, args...);
  }

 private:
  static std::vector<kiln::Launch> one_thread_each(const std::vector<int>& extents);

  template <class X>
  static auto captured(X& argument) {
    if constexpr (kiln::detail::DeviceArray<X>) {
      return kiln::span_of(argument);
    } else {
      return kiln::Var<std::remove_const_t<X>>(argument);
    }
  }

  template <class X>
  static void add(Pair& pair, X& argument) {
    if constexpr (kiln::detail::DeviceArray<X>) {
      if constexpr (!std::is_const_v<X>) pair.outputs.emplace_back(argument);
      const void* const data = argument.data();
      add(pair, data);
    } else {
      pair.arguments.emplace_back(reinterpret_cast<const char*>(&argument), sizeof argument);
    }
  }

  template <class... Args>
  void run(Pair pair, const std::vector<int>& sizes, Args&... args) {
    (add(pair, args), ...);
    for (const int size : sizes) add(pair, size);
    judge_(pair);
  }

  bool is_full_size_;
  std::function<void(const Pair&)> judge_;
};

struct Twin {
  Twin(const char* title, std::string text, void (*body)(Race&));

  std::string name, cuda;
  void (*run)(Race&);
};

std::vector<const Twin*>& all();

/// Adds a twin. `cuda` defines `__global__ void twin(...)`, and the block that follows gets `race`.
#define TWIN(name, title, cuda)                            \
  void race_##name(twins::Race&);                          \
  const twins::Twin name##_twin(title, cuda, race_##name); \
  void race_##name(twins::Race& race)

/// Uniform in [low, high), and different at each call.
kiln::Array<double> random_numbers(double low, double high, Index count);

/// The same, converted to `T`.
template <class T, class... Extents>
kiln::Array<T, sizeof...(Extents)> random(double low, double high, Extents... extents) {
  auto result = kiln::empty<T>(extents...);
  kiln::parallel_for(
      result.size(), [](auto i, auto to, auto from) { to[i] = kiln::cast<T>(from[i]); },
      result.reshape(-1), random_numbers(low, high, result.size()));
  return result;
}

/// The pattern of a sparse matrix, or the edges of a graph, in compressed rows.
struct Csr {
  /// Each row has up to twice `mean` entries. They ascend, and lie within `band` of the diagonal.
  Csr(int rows, int mean, int band);

  kiln::Array<int> starts, columns;
};

}  // namespace twins
