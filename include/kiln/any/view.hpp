// `AnyView`: device memory whose element type and rank are known at run time.
#pragma once

#include <span>
#include <utility>

#include <kiln/any/span.hpp>
#include <kiln/launch/arguments/captured_array.hpp>
#include <kiln/runtime/memory/any_view.hpp>

namespace kiln {

class AnyView;

/// A captured `AnyView`, in a kernel.
inline AnySpan span_of(const AnyView& view, KILN_WHERE);

/// An array that something else owns. As an argument, it becomes an `AnySpan`.
class AnyView {
 public:
  /// It is read-only if `array` is.
  template <detail::DeviceArray X>
  AnyView(X&& array) : AnyView(view_of(std::forward<X>(array)), type_of<element_t<X>>) {}

  /// Only kiln calls this.
  AnyView(const detail::AnyView& view, bool is_const) : view_(view), is_const_(is_const) {}

  AnyType type() const { return AnyType(*view_.type); }
  int rank() const { return static_cast<int>(view_.rank()); }
  bool is_const() const { return is_const_; }

  /// The device's address of the first element.
  const void* data() const { return view_.data(); }
  Index size() const { return view_.size(); }
  Index extent(detail::HostIndex axis) const {
    return view_.extents()[detail::checked_axis(axis, rank())];
  }
  Index stride(detail::HostIndex axis) const {
    return view_.strides()[detail::checked_axis(axis, rank())];
  }

  // In a kernel's lambda that has captured it, these are the elements of its `AnySpan`.
  AnyVar& operator[](const detail::Subscript& index) const { return span_of(*this)[index]; }
  template <std::convertible_to<detail::Subscript>... Rest>
  AnyVar& operator()(const detail::Subscript& first, Rest... rest) const {
    return span_of(*this)(first, std::move(rest)...);
  }
  AnyVar& operator()(KILN_WHERE) const { return span_of(*this, where)(where); }

  /// This view as a `View<T, N>`. Throws a `ShapeError` if it has another element type or rank.
  template <class T, int N = 1>
  View<T, N> typed(KILN_WHERE) const {
    const detail::dynamic::ArrayType own{type(), rank(), is_const_},
        to = detail::dynamic::ArrayType::of<T, N>();
    if (!own.converts_to(to)) {
      detail::fail<ShapeError>(where, {"this AnyView is a View", own.text(), ", and not a View",
                                       to.text(), ". Choose by its type(), rank() and is_const()"});
    }
    detail::Layout<N> layout;
    std::ranges::copy(view_.extents(), layout.extents.begin());
    std::ranges::copy(view_.strides(), layout.strides.begin());
    return {static_cast<T*>(view_.data()), layout, view_.provenance};
  }

 private:
  friend const detail::AnyView& untyped_of(const AnyView& view) { return view.view_; }

  template <class T, int N>
  AnyView(const View<T, N>& view, AnyType type)
      : view_(view, &described(type)), is_const_(std::is_const_v<T>) {}

  detail::AnyView view_;
  bool is_const_;
};

inline AnySpan span_of(const AnyView& view, detail::SourceLocation where) {
  const detail::AnyView& array = untyped_of(view);
  const detail::CapturedView captured{array.ref(), array.provenance,
                                      detail::pointer_to(*array.type), view.is_const()};
  return {captured.shape(where), view.is_const()};
}

/// Wraps memory that kiln does not own, as elements of `type` in row-major order. The view is
/// read-only if the pointer is. The pointer of an empty view may be `nullptr`.
template <class Pointer, std::size_t N>
  requires std::is_convertible_v<Pointer, const void*>
AnyView view_of(Pointer data, AnyType type, const detail::HostIndex (&extents)[N]) {
  constexpr bool is_writable = std::is_convertible_v<Pointer, void*>;
  std::conditional_t<is_writable, void, const void>* address = data;
  return detail::dynamic::with_type(detail::dynamic::AllTypes{}, type, [&]<class T>(T) {
    using Element = std::conditional_t<is_writable, T, const T>;
    return AnyView(view_of(static_cast<Element*>(address), extents));
  });
}

/// Wraps memory that kiln does not own, with a rank that is known at run time.
template <class Pointer>
  requires std::is_convertible_v<Pointer, const void*>
AnyView view_of(Pointer data, AnyType type, std::span<const Index> extents, KILN_WHERE) {
  if (extents.size() >= detail::AnyView::most_axes) {
    detail::fail<ShapeError>(where, {"a view has at most ", detail::AnyView::most_axes - 1,
                                     " axes, but this shape has ", extents.size()});
  }
  detail::byte_count(extents, type.size(), where);  // Refuses a negative or a huge shape.
  const AnyView flat = view_of(data, type, {{detail::element_count(extents), where}});
  const detail::AnyView& memory = untyped_of(flat);
  return {
      detail::row_major_view(data, extents, memory.element_size(), memory.provenance, memory.type),
      flat.is_const()};
}

}  // namespace kiln
