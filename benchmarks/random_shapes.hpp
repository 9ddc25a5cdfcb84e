// A task for the array algorithms, with its rank, extents, axis, type, strides and distribution
// drawn from a seed.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include <kiln/kiln.hpp>

namespace random_shapes {

using kiln::Index;

enum class Operation {
  sum,
  max,
  argmax,
  variance,
  softmax,
  scan,
  permute,
  copy_if,
  histogram,
  sort,
  argsort,
  top_k
};
inline constexpr std::array operation_names{"sum",       "max",  "argmax",  "variance",
                                            "softmax",   "scan", "permute", "copy_if",
                                            "histogram", "sort", "argsort", "top_k"};

enum class Element { f32, f16, f64, i32, u8 };
inline constexpr std::array element_names{"f32", "f16", "f64", "i32", "u8"};

enum class Storage { dense, padded, shifted, stepped, permuted };
inline constexpr std::array storage_names{"", ", padded", ", shifted", ", stepped", ", permuted"};

class Task {
 public:
  static constexpr std::size_t most_axes = 4;

  explicit Task(unsigned seed) : engine_(seed) {
    using enum Operation;
    operation = one_of({sum,     sum,       sum,       max,  argmax,  argmax,  variance,
                        softmax, scan,      scan,      scan, permute, permute, permute,
                        copy_if, histogram, histogram, sort, argsort, top_k});
    const bool needs_floats = operation == variance || operation == softmax;
    element = needs_floats ? one_of({Element::f32, Element::f32, Element::f16, Element::f64})
                           : one_of({Element::f32, Element::f32, Element::f32, Element::f16,
                                     Element::f16, Element::f64, Element::i32, Element::u8});
    storage = operation == permute ? Storage::permuted
              : below(5) < 3       ? Storage::dense
                                   : static_cast<Storage>(1 + below(4));
    is_skewed = below(operation == histogram ? 2 : 4) == 0;
    draw_extents();
    draw_strides();

    const bool is_whole = element == Element::i32 || element == Element::u8;
    top = element == Element::u8 ? 256 : is_whole ? 1 << 20 : 4;
    if (operation == histogram)
      count = spread(2, element == Element::u8 ? 256 : element == Element::f16 ? 2048 : 1 << 18);
    if (operation == histogram && is_whole) top = count;
    if (operation == copy_if) count = top * below(4) / 4;
    if (operation == top_k) count = spread(1, std::min<Index>(extents[axis] / 2, 1024));
  }

  Index size() const {
    return std::reduce(extents.begin(), extents.end(), Index{1}, std::multiplies{});
  }

  std::string title() const {
    std::string text = name_of(operation, operation_names) + " " + name_of(element, element_names);
    for (std::size_t k = 0; k < extents.size(); ++k)
      text += (k == 0 ? " " : "x") + std::to_string(extents[k]);
    if (is_along_axis() && extents.size() > 1) text += ", axis " + std::to_string(axis);
    text += name_of(storage, storage_names);
    if (storage == Storage::permuted) {
      text += " ";
      for (const std::size_t each : order_) text += std::to_string(each);
    }
    return text + (is_skewed ? ", skewed" : "") + (count != 0 ? ", " + std::to_string(count) : "");
  }

  /// For baselines/with_arrays.py.
  std::string peer_case() const {
    std::string text =
        "array:" + name_of(operation, operation_names) + "," + name_of(element, element_names);
    for (const auto& numbers :
         {std::vector{Index{is_skewed}, top, count, static_cast<Index>(axis), start}, extents,
          strides}) {
      for (const Index number : numbers) text += "," + std::to_string(number);
    }
    return text;
  }

  bool is_along_axis() const {
    return operation != Operation::permute && operation != Operation::copy_if &&
           operation != Operation::histogram;
  }

  Operation operation;
  Element element;
  Storage storage;
  bool is_skewed;  ///< Half of the values are then in the lowest 65,536th of their range.
  std::vector<Index> extents, strides;
  std::size_t axis = 0;
  Index start = 0, storage_size = 0;
  Index top;        ///< Values are from 0 to before this.
  Index count = 0;  ///< The bins of a histogram, the k of top_k or the limit of copy_if.

 private:
  static std::string name_of(auto value, const auto& names) {
    return names[static_cast<std::size_t>(value)];
  }

  Index below(Index limit) {
    return static_cast<Index>(engine_() % static_cast<std::uint64_t>(limit));
  }

  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }

  /// Its logarithm is uniform.
  Index spread(Index low, Index high) {
    const double share = static_cast<double>(below(1 << 20)) / (1 << 20);
    return std::lround(static_cast<double>(low) *
                       std::pow(static_cast<double>(high) / static_cast<double>(low), share));
  }

  void shuffle(auto& values) {
    for (Index k = std::ssize(values); k-- > 1;)
      std::iter_swap(values.begin() + k, values.begin() + below(k + 1));
  }

  /// A third of them are powers of two.
  void draw_extents() {
    const bool sorts = operation >= Operation::sort;
    const Index rank = operation == Operation::permute
                           ? 2 + below(3)
                           : 1 + below(sorts || !is_along_axis() ? 2 : 3);
    Index rest = spread(1 << 18, sorts ? 1 << 24 : 1 << 26);
    for (Index left = rank; left > 0; --left) {
      Index extent =
          left == 1
              ? rest
              : spread(2, std::max<Index>(
                              std::lround(std::pow(rest, 1.0 / static_cast<double>(left))) * 2, 2));
      if (below(3) == 0)
        extent = static_cast<Index>(std::bit_floor(static_cast<std::size_t>(extent)));
      extents.push_back(extent);
      rest = std::max<Index>(rest / extent, 2);
    }
    shuffle(extents);
    axis = static_cast<std::size_t>(operation > Operation::sort ? rank - 1 : below(rank));
    if (rank == 1 && (storage == Storage::padded || storage == Storage::permuted))
      storage = Storage::dense;
  }

  void draw_strides() {
    order_.resize(extents.size());
    std::iota(order_.begin(), order_.end(), std::size_t{0});
    while (storage == Storage::permuted && std::ranges::is_sorted(order_)) shuffle(order_);
    start = storage == Storage::shifted ? 1 : 0;
    strides.resize(extents.size());
    Index stride = storage == Storage::stepped ? 2 : 1;
    for (auto each = order_.rbegin(); each != order_.rend(); ++each) {
      strides[*each] = stride;
      stride = stride * extents[*each] +
               (storage == Storage::padded && each == order_.rbegin() ? 1 + below(8) : 0);
    }
    storage_size = start + stride;
  }

  std::mt19937_64 engine_;
  std::vector<std::size_t> order_;  ///< The axes, from the farthest apart in memory to the nearest.
};

}  // namespace random_shapes
