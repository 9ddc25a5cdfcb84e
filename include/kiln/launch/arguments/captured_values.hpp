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

  /// The place of the array among the captures. Equal views share one.
  std::size_t add_array(const ViewRef& view, const Provenance& memory, const Type& element) {
    const auto [extents, strides] = view.layout;
    for (std::size_t k = 0; k < arrays_.size(); ++k) {
      const Array& known = arrays_[k];
      const Index* const words = &words_[known.first_word];
      if (words[0] == view.address() && *known.element == element && known.rank == extents.size() &&
          known.memory == memory && std::ranges::equal(extents, std::span(words + 1, known.rank)) &&
          std::ranges::equal(strides, std::span(words + 1 + known.rank, known.rank)))
        return k;
    }
    if (arrays_.empty()) {
      arrays_.reserve(usual_arrays);
      words_.reserve(usual_arrays * 6);
    }
    arrays_.push_back({memory, &element, extents.size(), words_.size()});
    words_.push_back(view.address());
    words_.insert(words_.end(), extents.begin(), extents.end());
    words_.insert(words_.end(), strides.begin(), strides.end());
    return arrays_.size() - 1;
  }

  /// Numbers come after all arrays.
  void add_number(std::uint64_t bits) {
    words_.push_back(static_cast<Index>(bits));
    ++numbers_;
  }

  std::size_t size() const { return arrays_.size() + numbers_; }

  /// Calls `use` with the first `count` of `arguments`, and then the captures.
  auto follow(ArgumentList arguments, std::size_t count,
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

  bool reach(const ByteRange& bytes) const {
    return std::ranges::any_of(arrays_, [&](const Array& array) {
      const auto size = static_cast<Index>(array.element->size);
      return unpack_view({&words_[array.first_word]}, array.rank, size).bytes().meets(bytes);
    });
  }

  std::vector<Buffer>
      kept;  ///< The arrays that the lambda made, which would otherwise end with it.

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
