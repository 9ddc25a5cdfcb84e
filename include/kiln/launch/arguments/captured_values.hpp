// The values of what a lambda captured, which a launch passes after its own arguments.
#pragma once

#include <algorithm>
#include <vector>

#include <kiln/ast/type.hpp>
#include <kiln/core/abi/argument.hpp>
#include <kiln/core/small_buffer.hpp>
#include <kiln/runtime/memory/buffer.hpp>

namespace kiln::detail {

class CapturedValues {
 public:
  static constexpr std::size_t usual_arrays = 8;

  /// Returns the view's index among the arrays. With `may_share`, an equal view's index is reused.
  std::size_t add_array(const ViewRef& view, const Provenance& memory, const Type& element,
                        bool may_share) {
    if (arrays_.empty()) {
      arrays_.reserve(usual_arrays);
      words_.reserve(usual_arrays * 6);
    }
    const auto [extents, strides] = view.layout;
    arrays_.push_back({memory, &element, extents.size(), words_.size()});
    words_.push_back(view.address());
    words_.insert(words_.end(), extents.begin(), extents.end());
    words_.insert(words_.end(), strides.begin(), strides.end());
    const std::size_t added = arrays_.size() - 1;
    // The size of a kernel's parameters is limited, so past this equal views are always shared.
    constexpr std::size_t many_words = 1024;
    const std::size_t place = may_share || words_.size() > many_words ? first_equal(added) : added;
    if (place != added) {
      words_.resize(arrays_.back().first_word);
      arrays_.pop_back();
    }
    return place;
  }

  /// A copy that keeps no array alive.
  CapturedValues borrowed() const {
    CapturedValues copy;
    copy.arrays_ = arrays_, copy.words_ = words_, copy.numbers_ = numbers_;
    return copy;
  }

  /// A borrowed copy with only the arrays at `places`, in that order.
  CapturedValues borrowed(std::span<const std::uint32_t> places) const {
    CapturedValues copy = borrowed();
    copy.arrays_.clear();
    for (const std::uint32_t place : places) copy.arrays_.push_back(arrays_[place]);
    return copy;
  }

  /// Numbers come after all arrays.
  void add_number(std::uint64_t bits) {
    words_.push_back(static_cast<Index>(bits));
    ++numbers_;
  }

  void remove_array(std::size_t k) {
    arrays_.erase(arrays_.begin() + static_cast<std::ptrdiff_t>(k));
  }

  std::size_t array_count() const { return arrays_.size(); }
  std::size_t size() const { return arrays_.size() + numbers_; }

  bool are_equal(std::size_t j, std::size_t k) const {
    const Array &a = arrays_[j], &b = arrays_[k];
    const Index* const words = &words_[a.first_word];
    return a.rank == b.rank && std::equal(words, words + 1 + 2 * a.rank, &words_[b.first_word]) &&
           *a.element == *b.element && a.memory == b.memory;
  }

  std::size_t first_equal(std::size_t k) const {
    std::size_t j = 0;
    while (j < k && !are_equal(j, k)) ++j;
    return j;
  }

  ByteRange bytes(std::size_t k) const {
    const Array& array = arrays_[k];
    return unpack_view({&words_[array.first_word]}, array.rank,
                       static_cast<Index>(array.element->size))
        .bytes();
  }

  bool overlaps(const ByteRange& other) const {
    for (std::size_t k = 0; k < arrays_.size(); ++k) {
      if (bytes(k).meets(other)) return true;
    }
    return false;
  }

  bool uses(const Allocation* block) const {
    return std::ranges::any_of(arrays_,
                               [&](const Array& array) { return array.memory.block == block; });
  }

  /// Calls `use` with the first `count` of `arguments`, and then the captures.
  auto append_to(ArgumentList arguments, std::size_t count,
                 std::invocable<ArgumentList> auto use) const {
    if (size() == 0) return use(arguments);
    const SmallBuffer<Argument> all(count + size());
    Argument* next = std::copy_n(arguments, count, all.data());
    for (const Array& array : arrays_) *next++ = {&words_[array.first_word], &array.memory};
    for (const Index& number : std::span(words_).last(numbers_)) *next++ = {&number};
    return use(all.data());
  }

  /// For each array, a number that is the same in each run of the lambda.
  std::vector<Index> identities() const {
    std::vector<Index> result;
    for (const Array& array : arrays_) {
      const auto holds = [&](const Buffer& made) {
        return made.provenance().block == array.memory.block;
      };
      result.push_back(std::ranges::any_of(kept, holds) ? 0 : words_[array.first_word]);
    }
    return result;
  }

  /// The arrays that the lambda made, which would otherwise end with it.
  std::vector<Buffer> kept;

 private:
  struct Array {
    Provenance memory;
    const Type* element;
    std::size_t rank, first_word;
  };

  std::vector<Array> arrays_;
  std::vector<Index> words_;
  std::size_t numbers_ = 0;
};

}  // namespace kiln::detail
