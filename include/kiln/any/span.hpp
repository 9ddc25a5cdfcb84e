// `AnySpan`: an array in a kernel, whose element type and rank are known at run time.
#pragma once

#include <string>
#include <utility>

#include <kiln/any/var.hpp>
#include <kiln/lang/memory/span.hpp>

namespace kiln {
namespace detail::dynamic {

/// The part of an array's type that a kernel is traced for.
struct ArrayType {
  AnyType element;
  int rank;
  bool is_const;

  template <class T, int N>
  static constexpr ArrayType of() {
    return {kiln::type_of<T>, N, std::is_const_v<T>};
  }

  /// As in `<const float, 2>`.
  std::string text() const {
    return concat({is_const ? "<const " : "<", element.name(), ", ", rank, ">"});
  }

  /// Whether C++ would convert an array of this type to one of `other`.
  bool converts_to(const ArrayType& other) const {
    return element == other.element && rank == other.rank && (other.is_const || !is_const);
  }
};

}  // namespace detail::dynamic

/// An `AnySpan` is a value, as a `Span` is: copying or assigning it touches no elements.
class AnySpan {
  using Subscript = detail::Subscript;

 public:
  /// Only kiln calls this.
  AnySpan(const detail::Shape& shape, bool is_const) : parts_(shape), is_const_(is_const) {}

  template <class T, int N>
    requires detail::dynamic::Supported<std::remove_const_t<T>>
  AnySpan(const Span<T, N>& span, KILN_WHERE)
      : parts_(untyped_of(span)), is_const_(std::is_const_v<T>) {
    detail::Builder::current(where);
  }

  AnySpan(const AnySpan& other, KILN_WHERE) : parts_(other.parts_), is_const_(other.is_const_) {
    detail::Builder::current(where);
  }

  /// The other must have this one's element type and rank. By value, since the copy learns the
  /// user's line.
  AnySpan& operator=(AnySpan other) & {
    other.check_converts_to(array_type(), {});
    parts_ = other.parts_;
    return *this;
  }

  AnyType type() const { return AnyType(parts_.element_type()); }
  int rank() const { return static_cast<int>(parts_.rank()); }
  bool is_const() const { return is_const_; }

  /// An element, at rank 1.
  AnyVar& operator[](const Subscript& index) const { return element({index.take()}); }

  /// An element, given one index for each axis.
  template <std::convertible_to<Subscript>... Rest>
  AnyVar& operator()(const Subscript& first, Rest... rest) const {
    return element({first.take(), index_of(std::move(rest))...});
  }

  AnyVar& operator()(KILN_WHERE) const {
    detail::Builder::current(where);
    return element({});
  }

  Var<Index> size(KILN_WHERE) const {
    detail::Builder::current(where);
    return Var<Index>(detail::FromNode{parts_.shape().size()});
  }

  Var<Index> extent(const Subscript& axis) const { return along(axis, 1); }
  Var<Index> stride(const Subscript& axis) const { return along(axis, 1 + parts_.rank()); }

  /// This span as a `Span<T, N>`. Throws a `TraceError` if it has another element type or rank.
  template <class T, int N = 1>
  Span<T, N> typed(KILN_WHERE) const {
    check_converts_to(detail::dynamic::ArrayType::of<T, N>(), where);
    return Span<T, N>(parts_.shape());
  }

 private:
  static detail::NodeId index_of(const Subscript& index) { return index.take(); }

  detail::dynamic::ArrayType array_type() const { return {type(), rank(), is_const_}; }

  void check_converts_to(const detail::dynamic::ArrayType& to, detail::SourceLocation where) const {
    detail::demand(array_type().converts_to(to), where,
                   {"this AnySpan is a Span", array_type().text(), ", and not a Span", to.text(),
                    ". Choose by its type(), rank() and is_const()"});
  }

  Var<Index> along(const Subscript& axis, std::size_t first) const {
    detail::demand(rank() > 0, {}, {"a span of rank 0 has no axes"});
    return Var<Index>(detail::FromNode{parts_.along(axis.take(), first)});
  }

  /// The trace owns the result, so `auto` copies and `auto&` refers.
  AnyVar& element(const detail::NodeIds& indices) const {
    detail::demand(indices.size() == parts_.rank(), {},
                   {"this AnySpan has rank ", rank(), ", but the number of indices is ",
                    indices.size(), ". Give one for each axis, as in m(i, j)"});
    const detail::FromPlace place{parts_.shape().element(indices)};
    return detail::Builder::current().own(new AnyVar(place, is_const_));
  }

  detail::untyped::Span parts_;
  bool is_const_;
};

}  // namespace kiln
