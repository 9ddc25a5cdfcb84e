// Device arrays that a lambda captures. Each is a hidden argument of its kernel.
#pragma once

#include <kiln/lang/memory/span.hpp>
#include <kiln/runtime/memory/array.hpp>

namespace kiln {

namespace detail {

/// A view that a lambda uses, with its types erased.
struct CapturedView {
  /// Each adds a parameter for the view to the current trace, or reuses that of an equal view.
  KILN_API Shape shape(SourceLocation where) const;
  KILN_API NodeId element(std::initializer_list<NodeId> indices) const;

  ViewRef array;
  const Provenance& memory;
  const Type& pointer;
  bool is_const;
};

template <class T, int N>
CapturedView captured(const View<T, N>& view) {
  return {erased(view), provenance_of(view), type_of<T*>(), std::is_const_v<T>};
}

/// The index that makes `x[i]` a part of the kernel, with the user's line.
class KernelIndex : public Subscript {
 public:
  template <class X>
    requires DeviceValue<Plain<X>>
  KernelIndex(X&& index, KILN_WHERE) : Subscript(std::forward<X>(index), checked<X>(where)) {}

 private:
  /// On the host, an element such as `argmax(x)` comes here too, and needs other advice.
  template <class X>
  static SourceLocation checked(SourceLocation where) {
    if (CapturedValue<X> && !Builder::is_active()) {
      fail<TraceError>(where, {"this index is on the device. Fetch it with .item(), as in "
                               "m[argmax(x).item()], or index with an expression of rank 1, as in "
                               "m[lazy::argmax(x)], which does not wait"});
    }
    return where;
  }
};

template <class T, int N>
auto captured_span(const View<T, N>& view, SourceLocation where) {
  return Span<T, N>(captured(view).shape(where));
}

/// `view[index]`. At rank 1 it makes no `Span`, which would slow the tracing of each call.
template <class T, int N>
decltype(auto) captured_item(const View<T, N>& view, const KernelIndex& index) {
  if constexpr (N == 1) {
    const NodeId number = index.take();
    return element_at<Checked<T>>(captured(view).element({number}));
  } else {
    return captured_span(view)[index];
  }
}

}  // namespace detail

/// A captured `Array` or `View` as a `Span`, for what only that has, such as a range-based `for`.
template <detail::DeviceArray X>
auto span_of(X&& array, KILN_WHERE) {
  return detail::captured_span(view_of(std::forward<X>(array)), where);
}

}  // namespace kiln
