// `AnyView`: a `View` whose element type and rank are known at run time. Templates make these, and
// compiled functions do the rest.
#pragma once

#include <bit>
#include <span>

#include <kiln/core/abi/argument.hpp>
#include <kiln/runtime/memory/view.hpp>

namespace kiln::detail {

struct Type;

/// It owns its layout, and allocates nothing. Strides count elements.
class AnyView {
 public:
  /// NumPy's 32, and the one that `split_elements` adds.
  static constexpr std::size_t most_axes = 32 + 1;

  /// The last four are for the leaves of an array expression.
  enum class Kind : std::uint8_t {
    array,
    host_scalar,  ///< A launch passes it by value.
    positions,    ///< It has no memory. Each element is its own offset, as an `Index`.
    table,        ///< An array that is indexed by data. The expression gets its address.
    unused        ///< A launch leaves it out.
  };

  AnyView() { words_[0] = 0; }
  KILN_API AnyView(const ViewRef& view, const Provenance& memory, const Type* element = nullptr);

  template <class T, int N>
  AnyView(const View<T, N>& view, const Type* element = nullptr)
      : AnyView(erased(view), provenance_of(view), element) {
    static_assert(N < int{most_axes},
                  "kiln: copies and algorithms take at most 32 axes. Reshape the array");
  }

  /// A host value of rank 0. It refers to `value`.
  KILN_API static AnyView scalar(const void* value, const Type& type, std::size_t size);

  AnyView(const AnyView& other) { *this = other; }
  KILN_API AnyView& operator=(const AnyView& other);

  void* data() const { return std::bit_cast<void*>(words_[0]); }
  std::size_t rank() const { return rank_; }
  Index element_size() const { return element_size_; }
  Index size() const { return element_count(extents()); }
  std::size_t size_bytes() const { return static_cast<std::size_t>(size() * element_size_); }
  bool is_host_scalar() const { return kind == Kind::host_scalar; }
  bool has_memory() const { return kind == Kind::array || kind == Kind::table; }
  /// Whether it is broadcast to the shape of its expression, and its axes move with those.
  bool is_shaped() const { return rank_ != 0 && (kind == Kind::array || kind == Kind::positions); }

  std::span<const Index> extents() const { return {words_ + 1, rank_}; }
  std::span<const Index> strides() const { return {words_ + 1 + rank_, rank_}; }
  std::span<Index> extents() { return {words_ + 1, rank_}; }
  std::span<Index> strides() { return {words_ + 1 + rank_, rank_}; }
  LayoutRef layout() const { return {extents(), strides()}; }

  // The results point into this view, and must not outlive it.
  ViewRef ref() const { return {data(), layout(), element_size_}; }
  CopyTarget target() const { return {data(), provenance}; }
  CopySource source() const { return {data(), provenance}; }
  Argument argument() const {
    return is_host_scalar() ? Argument{data()}
                            : Argument{words_, has_memory() ? &provenance : nullptr};
  }

  // These change the view in place.

  /// Keeps `count` indices of an axis, from `first` on, by `step`.
  KILN_API void slice(std::size_t axis, Index first, Index count, Index step = 1);
  KILN_API void swap_axes(std::size_t a, std::size_t b);
  /// The other axes keep their order.
  KILN_API void move_axis(std::size_t from, std::size_t to);
  KILN_API void insert_axis(std::size_t axis, Index extent = 1, Index stride = 1);
  /// Keeps index 0 of the axis.
  KILN_API void remove_axis(std::size_t axis);
  /// Drops leading axes, of which index 0 stays, or adds some of extent 1.
  KILN_API void set_rank(std::size_t rank);
  /// Repeats the elements to fill this shape, by NumPy's rules.
  KILN_API void broadcast_to(std::span<const Index> shape, SourceLocation where);
  /// Makes a new last axis of the parts of each element.
  KILN_API void split_elements(Index part_size);

  Provenance provenance;
  const Type* type = nullptr;  ///< Of the elements. Null where only their bytes matter.
  Kind kind = Kind::array;

 private:
  std::size_t rank_ = 0;
  Index element_size_ = 1;
  Index words_[1 + 2 * most_axes];  ///< The address, extents and strides, as a launch takes them.
};

/// A new array in row-major order, on the current stream. Its elements are not initialised.
class AnyArray : public AnyView {
 public:
  AnyArray() = default;
  KILN_API AnyArray(std::span<const Index> extents, Index element_size, SourceLocation where,
                    const Type* element = nullptr);
  /// With the shape and the element type of `like`.
  AnyArray(const AnyView& like, SourceLocation where)
      : AnyArray(like.extents(), like.element_size(), where, like.type) {}

 private:
  Buffer buffer_;
};

/// A view of `data` in row-major order.
KILN_API AnyView row_major_view(const void* data, std::span<const Index> extents,
                                Index element_size, const Provenance& memory,
                                const Type* element = nullptr);

enum class AxisOrder {
  kept,   ///< The elements keep their row-major order.
  memory  ///< They come in the order of the first view's addresses.
};

/// Rewrites the axes from `begin` to before `end`, of views of one shape, as few as they all can
/// be. Returns how many are left, which may be none. For `AxisOrder::memory`, the shape must not be
/// empty.
KILN_API std::size_t merge_axes(std::span<AnyView* const> views, std::size_t begin, std::size_t end,
                                AxisOrder order);

}  // namespace kiln::detail
