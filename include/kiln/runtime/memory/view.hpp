// `View<T, N>`: device memory with a shape, as the host sees it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <type_traits>

#include <kiln/core/geometry.hpp>
#include <kiln/core/layout.hpp>
#include <kiln/core/numbers/host_values.hpp>
#include <kiln/core/pick_point.hpp>
#include <kiln/core/slice.hpp>
#include <kiln/core/trace_context.hpp>
#include <kiln/runtime/memory/buffer.hpp>

namespace kiln {

template <class T, int N = 1>
class View;

namespace detail {

class TypedValue;
class KernelIndex;

// In a lambda that is being traced, an array also takes kernel values. Its members then call these,
// which launch/arguments/captured_array.hpp and array/captured_element.hpp define.
template <class T, int N>
auto captured_span(const View<T, N>& view, SourceLocation where = {});
template <class T, int N>
decltype(auto) captured_item(const View<T, N>& view, const KernelIndex& index);
template <class T, class X>
void store_element(const View<T, 0>& to, X&& value, bool is_named_view);

/// A value that only a running kernel knows.
template <class X>
concept DeviceValue = std::is_base_of_v<TypedValue, X> || is_device_element<X> || is_untyped<X>;

template <class X>
concept DeviceCell = DeviceValue<X> && has_lanes<typename X::value_type>;

template <class X>
inline constexpr bool is_expression = false;

/// An `Array`, a `View` or an array expression that has an axis.
template <class X, class Plain = std::remove_cvref_t<X>>
concept WholeArray = (is_expression<Plain> || ArrayOrView<Plain>) && Plain::rank > 0;

/// algorithm/indexing.hpp specialises it.
template <class Indices>
struct Gatherer {
  static_assert(always_false<Indices>,
                "kiln: an array of indices needs #include <kiln/algorithm.hpp>. In a kernel's "
                "lambda, index it too: x[indices[i]]");
  static void gather(const auto&... /*operands*/) {}
};

struct HostSubscript : HostIndex {
  template <class X>
    requires(!std::is_base_of_v<HostIndex, X> && !DeviceValue<X> && !WholeArray<X> &&
             std::is_constructible_v<HostIndex, X>)
  HostSubscript(X index, SourceLocation place = SourceLocation::current())
      : HostIndex(index, place) {}
};

/// A bound of a slice, with the caller's line.
struct HostBound {
  HostBound(Omitted /*none*/, SourceLocation place = SourceLocation::current()) : where(place) {}
  template <IntegerLike X>
  HostBound(X bound, SourceLocation place = SourceLocation::current())
      : value(saturated<Index>(bound)), where(place) {}

  std::optional<Index> value;
  SourceLocation where;
};

/// Slices one axis in place, and returns the offset of the new first element.
inline Index slice_in_place(Index& extent, Index& stride, HostBound start, HostBound stop,
                            Index step) {
  if (step == 0)
    fail<ShapeError>(start.where,
                     {"the step of this slice is 0. Give a positive or a negative step"});
  // The farthest bounds clamp to what omitted ones stand for.
  const Index before = step > 0 ? INT64_MIN : INT64_MAX;
  const Index after = step > 0 ? INT64_MAX : INT64_MIN;
  const auto axis =
      slice_axis<Index>(extent, start.value.value_or(before), stop.value.value_or(after), step);
  const Index offset = axis.extent == 0 ? 0 : axis.first * stride;
  extent = axis.extent;
  if (axis.extent > 1) stride *= step;
  return offset;
}

inline std::size_t checked_axis(HostIndex axis, int rank) {
  if (axis.value < 0 || axis.value >= rank) {
    fail<ShapeError>(axis.where, {"an array of rank ", rank, " has no axis ", axis.value,
                                  ". Axes are counted from 0"});
  }
  return static_cast<std::size_t>(axis.value);
}

inline Index checked_offset(LayoutRef layout, std::span<const Index> indices,
                            SourceLocation where) {
  Index offset = 0;
  for (std::size_t axis = 0; axis < indices.size(); ++axis) {
    if (indices[axis] < 0 || indices[axis] >= layout.extents[axis]) {
      fail<ShapeError>(where, {"index ", indices[axis], " is out of bounds for axis ", axis, " of ",
                               describe(layout.extents)});
    }
    offset += indices[axis] * layout.strides[axis];
  }
  return offset;
}

}  // namespace detail

/// The elements from `start` to `stop` along `Axis`, by NumPy's rules.
template <int Axis, class T, int N>
View<T, N> slice(const View<T, N>& view, detail::HostBound start, detail::HostBound stop,
                 Index step = 1) {
  static_assert(Axis >= 0 && Axis < N, "kiln: slice<Axis> needs an axis from 0 to the rank - 1");
  detail::Layout<N> layout = layout_of(view);
  const Index offset =
      detail::slice_in_place(layout.extents[Axis], layout.strides[Axis], start, stop, step);
  return {view.data() + offset, layout, provenance_of(view)};
}

/// An array of rank `N` in device memory that something else owns. Strides count elements.
template <class T, int N>
class View {
  static_assert(N >= 0, "kiln: the rank of a View cannot be negative");
  using HostIndex = detail::HostIndex;

 public:
  using element_type = T;
  using value_type = std::remove_const_t<T>;
  static constexpr int rank = N;

  View() = default;
  /// Users call `view_of`.
  View(T* data, const detail::Layout<N>& layout, const detail::Provenance& provenance)
      : data_(data), layout_(layout), provenance_(provenance), picked_(data != nullptr) {}
  /// Looks up the device and the allocation that hold `data`.
  View(T* data, const detail::Layout<N>& layout) : View(data, layout, detail::locate(data)) {}

  template <class U>
    requires(std::is_same_v<const U, T> && !std::is_const_v<U>)
  View(const View<U, N>& other)
      : data_(other.data_),
        layout_(other.layout_),
        provenance_(other.provenance_),
        picked_(other.picked_) {}

  View(const View&) = default;
  View& operator=(const View&) & = default;

  template <class X>
    requires(N > 0)
  void operator=(const X& /*source*/) const&& {
    static_assert(detail::always_false<X>,
                  "kiln: assigning to a row or a slice would write no elements. Write "
                  "copy(m[i], from) or fill(m[i], value)");
  }

  /// Writes the one element.
  template <class X>
    requires(N == 0)
  void operator=(X&& value) const&& {
    detail::store_element(*this, std::forward<X>(value), false);
  }

  template <class X>
    requires(N == 0 && !std::is_convertible_v<X, View>)
  void operator=(X&& value) const& {
    detail::store_element(*this, std::forward<X>(value), true);
  }

  /// The device's address of the first element.
  T* data() const { return data_; }
  Index size() const { return detail::element_count(layout_.extents); }
  Index extent(HostIndex axis) const { return layout_.extents[detail::checked_axis(axis, N)]; }
  Index stride(HostIndex axis) const { return layout_.strides[detail::checked_axis(axis, N)]; }
  const detail::Indices<N>& extents() const { return layout_.extents; }
  const detail::Indices<N>& strides() const { return layout_.strides; }
  std::size_t size_bytes() const { return static_cast<std::size_t>(size()) * sizeof(T); }
  /// Whether the elements lie in row-major order with no gaps.
  bool is_contiguous() const { return detail::is_row_major(layout_); }

  /// A row, or at rank 1 a view of one element.
  auto operator[](detail::HostSubscript index) const {
    static_assert(N > 0,
                  "kiln: a View of rank 0 takes no index. Write v.item(), or v() in a kernel");
    if constexpr (N > 0) return (*this)(index);
  }

  /// The expression of the rows that `indices` name.
  template <detail::WholeArray X>
  auto operator[](X&& indices) const {
    return detail::Gatherer<std::remove_cvref_t<X>>::gather(*this, std::forward<X>(indices));
  }

  /// Fixes the leading axes. With an index for each axis, it is a view of one element.
  template <class... Rest>
  decltype(auto) operator()(detail::HostSubscript first, const Rest&... rest) const {
    constexpr int count = 1 + sizeof...(Rest);
    if constexpr (count > N) {
      static_assert(count <= N, "kiln: there are more indices here than the array has axes");
    } else if constexpr ((detail::DeviceValue<Rest> || ...)) {
      return detail::captured_span(*this, first.where)(first.value, rest...);
    } else {
      const detail::Indices<count> indices{first.value, HostIndex(rest).value...};
      detail::Layout<N - count> inner;
      std::copy(layout_.extents.begin() + count, layout_.extents.end(), inner.extents.begin());
      std::copy(layout_.strides.begin() + count, layout_.strides.end(), inner.strides.begin());
      View<T, N - count> part(data_ + detail::checked_offset(layout_, indices, first.where), inner,
                              provenance_);
      if constexpr (count == N) part.picked_.mark(first.where);
      return part;
    }
  }

  /// Slices the first axis, by NumPy's rules.
  View slice(detail::HostBound start, detail::HostBound stop, Index step = 1) const {
    return kiln::slice<0>(*this, start, stop, step);
  }

  // These are for a lambda that has captured the array, and give what a `Span` would.

  decltype(auto) operator[](const detail::KernelIndex& index) const {
    return detail::captured_item(*this, index);
  }

  template <class... Rest>
  decltype(auto) operator()(const detail::KernelIndex& first, Rest... rest) const {
    return detail::captured_span(*this)(first, std::move(rest)...);
  }

  template <detail::DeviceCell Cell>
  decltype(auto) operator()(const Cell& cell, KILN_WHERE) const {
    return detail::captured_span(*this, where)(cell);
  }

  decltype(auto) operator()(KILN_WHERE) const
    requires(N == 0)
  {
    return detail::captured_span(*this, where)();
  }

  template <class... Bounds>
    requires(detail::DeviceValue<Bounds> || ...)
  auto slice(const Bounds&... bounds) const {
    return detail::captured_span(*this).slice(bounds...);
  }

  /// The same elements with the axes reversed.
  View transpose() const {
    View result = *this;
    std::reverse(result.layout_.extents.begin(), result.layout_.extents.end());
    std::reverse(result.layout_.strides.begin(), result.layout_.strides.end());
    return result;
  }

  /// The same elements with the axes in this order: the new axis 0 is the old axis `first`.
  template <class... Rest>
  View permute(HostIndex first, const Rest&... rest) const {
    static_assert(1 + sizeof...(Rest) == N, "kiln: permute needs one number for each axis");
    const detail::Indices<1 + sizeof...(Rest)> axes{first.value, HostIndex(rest).value...};
    View result = *this;
    detail::permute(layout_, axes, result.layout_.extents, result.layout_.strides, first.where);
    return result;
  }

  /// The same elements in another shape. One extent may be -1. Throws if that would need a copy.
  template <class... Rest>
  View<T, 1 + sizeof...(Rest)> reshape(HostIndex first, const Rest&... rest) const {
    detail::Layout<1 + sizeof...(Rest)> layout{{first.value, HostIndex(rest).value...}};
    detail::reshape(layout_, layout.extents, layout.strides, first.where);
    return {data_, layout, provenance_};
  }

  /// Repeats the elements along new leading axes and along those of extent 1.
  template <class... Rest>
  View<T, 1 + sizeof...(Rest)> broadcast_to(HostIndex first, const Rest&... rest) const {
    detail::Layout<1 + sizeof...(Rest)> layout{{first.value, HostIndex(rest).value...}};
    detail::broadcast(layout_, layout.extents, layout.strides, first.where);
    return {data_, layout, provenance_};
  }

  /// Waits for all of kiln's work, and gives the one element.
  value_type item(KILN_WHERE) const {
    static_assert(N == 0, "kiln: item() is for rank 0. Index down to one element, or use to_host");
    value_type value{};
    detail::download_bytes(&value, {data_, provenance_}, sizeof value, where);
    return value;
  }

 private:
  template <class, int>
  friend class View;

  friend const auto& pick_point_of(const View& view) { return view.picked_; }
  friend const detail::Layout<N>& layout_of(const View& view) { return view.layout_; }
  friend const detail::Provenance& provenance_of(const View& view) { return view.provenance_; }

  T* data_ = nullptr;
  detail::Layout<N> layout_{};
  detail::Provenance provenance_;
  [[no_unique_address]] std::conditional_t<N == 0, detail::PickPoint, detail::NoPickPoint> picked_;
};

template <class T>
inline constexpr bool detail::is_device_element<View<T, 0>> = true;

template <class T, int N>
View<T, N> view_of(const View<T, N>& view) {
  return view;
}

namespace detail {

template <int N>
Layout<N> row_major(const Indices<N>& extents) {
  Layout<N> layout{extents};
  set_row_major(extents, layout.strides);
  return layout;
}

/// On a GPU, a misaligned access is a sticky error: the context cannot be used again.
inline void require_aligned(const void* first, std::size_t alignment, SourceLocation where) {
  if (const auto past = reinterpret_cast<std::uintptr_t>(first) % alignment; past != 0) {
    fail<ShapeError>(where, {"cannot view these elements as a type that is aligned to ", alignment,
                             " bytes: the first is ", past, " bytes past such an address"});
  }
}

template <class T, int N>
View<T, N> foreign_view(T* data, const Layout<N>& layout, SourceLocation where) {
  if (byte_count(layout.extents, sizeof(T), where) == 0) return {data, layout, {}};
  if (data == nullptr)
    fail<ShapeError>(where, {"cannot view a null pointer as shape ", describe(layout.extents)});
  require_aligned(data, alignof(T), where);
  return {data, layout};
}

// The results point into the view, and must not outlive it.

template <class T, int N>
CopyTarget target_of(const View<T, N>& view) {
  return {view.data(), provenance_of(view)};
}

template <class T, int N>
CopySource source_of(const View<T, N>& view) {
  return {view.data(), provenance_of(view)};
}

template <class T, int N>
ViewRef erased(const View<T, N>& view) {
  return {view.data(), layout_of(view), sizeof(T)};
}

}  // namespace detail

/// Wraps memory that kiln does not own, on a device or on the host.
template <class T, std::size_t N>
View<T, N> view_of(T* data, const detail::HostIndex (&extents)[N],
                   const detail::HostIndex (&strides)[N]) {
  detail::Layout<N> layout;
  for (std::size_t axis = 0; axis < N; ++axis) {
    layout.extents[axis] = extents[axis].value;
    layout.strides[axis] = strides[axis].value;
  }
  return detail::foreign_view(data, layout, extents[0].where);
}

/// Wraps memory that kiln does not own, whose elements are in row-major order.
template <class T, std::size_t N>
View<T, N> view_of(T* data, const detail::HostIndex (&extents)[N]) {
  detail::Indices<N> shape{};
  for (std::size_t axis = 0; axis < N; ++axis) shape[axis] = extents[axis].value;
  return detail::foreign_view(data, detail::row_major<N>(shape), extents[0].where);
}

}  // namespace kiln
