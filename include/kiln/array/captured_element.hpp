// An element that a host index picks, as in `total[0]`, is a view of rank 0. In a lambda that is
// being traced, it is read and written as the element of a `Span` would be.
#pragma once

#include <utility>

#include <kiln/array/operators.hpp>
#include <kiln/lang/values/var.hpp>
#include <kiln/launch/arguments/captured_array.hpp>

namespace kiln {

namespace detail {

/// Reads the element. If the lambda picked it earlier, the kernel must not have written it since.
KILN_API NodeId read_picked(const CapturedView& view, const PickPoint& picked);

/// Throws if the lambda made the array. Its value would not follow the arrays that it came from.
KILN_API void refuse_temporary(const void* data);

/// Records `statement` in the current trace. With none, or to prepare an array that the lambda has
/// made and the kernel has not used, it runs the statement in a kernel of its own.
KILN_API void change_element(const CapturedView& view, const PickPoint* name, bool needs_trace,
                             SourceLocation where, Callback<void()> statement);

template <class T>
NodeId read_element(const View<T, 0>& view, Builder /*builder*/) {
  return read_picked(captured(view), pick_point_of(view));
}

template <class T>
NodeId read_element(const Array<T, 0>& array, Builder builder) {
  return read_element(view_of(array), builder);
}

template <class T>
NodeId read_element(Array<T, 0>&& temporary, Builder builder) {
  refuse_temporary(temporary.data());
  return read_element(view_of(temporary), builder);
}

template <class T>
NodeId read_element(const KeptArray<T, 0>& temporary, Builder builder) {
  refuse_temporary(temporary.data());
  return read_element(view_of(temporary), builder);
}

template <class F, class... Terms>
NodeId read_element(const ArrayExpression<F, Terms...>& expression, Builder /*builder*/) {
  const auto defer = []<class Term>(const Term& term) {
    return [&term] { return Var<element_t<Term>>(FromNode{node_of(term)}); };
  };
  return boost::hana::unpack(expression.terms, [&](const Terms&... terms) {
    return node_of(
        call_deferred<element_t<decltype(expression)>>(expression.function, defer(terms)...));
  });
}

/// Stores `combine(element, operand)`. `name` is null for a temporary view. A named view may have
/// been meant as a copy, so its pick is checked.
template <class T, class X, class Combine>
void update_element(const View<T, 0>& to, X&& operand, const PickPoint* name, SourceLocation where,
                    Combine combine) {
  if constexpr (std::is_const_v<T>) {
    static_assert(always_false<T>,
                  "kiln: cannot write to an element of a const array. Make the array, or the "
                  "method that holds the lambda, not const");
  } else if constexpr (!AnyValue<X>) {
    static_assert(
        always_false<T>,
        "kiln: one element takes one value. Index the array on the right too, or reduce it");
  } else {
    const auto statement = [&] {
      check_fit<T>(operand, Builder::current().where());
      Var<element_t<X>> value(std::forward<X>(operand));
      Var<T>& element = refer_to<T>(captured(to).element({}));
      element = combine(element, std::move(value));
    };
    change_element(captured(to), name, KernelValue<X>, where, statement);
  }
}

template <class T, class X>
void store_element(const View<T, 0>& to, X&& value, bool is_named_view) {
  using Given = std::conditional_t<is_untyped<Plain<X>>, Var<std::remove_const_t<T>>, X&&>;
  Given typed = std::forward<X>(value);
  const PickPoint& picked = pick_point_of(to);
  update_element(to, std::forward<Given>(typed), is_named_view ? &picked : nullptr,
                 is_named_view ? SourceLocation{} : picked.where,
                 [](auto& /*old*/, auto given) { return given; });
}

/// An `Array` or a `View` of rank 0.
template <class X>
concept CapturedPlace = DeviceArray<X> && CapturedValue<X>;

/// The right side of `+=` and its kin. An operator cannot learn the user's line, but this can.
template <class T, class Function>
class ElementUpdate {
 public:
  template <class X>
    requires KernelValue<X> || ElementwiseOrScalar<X>
  ElementUpdate(const X& operand, KILN_WHERE)
      : operand_(std::addressof(operand)), where_(where), apply_(&apply<X>) {}

  template <class To>
  void operator()(To&& to) const {
    const PickPoint* name = nullptr;
    if constexpr (std::is_lvalue_reference_v<To> && !OwningArray<To>) name = &pick_point_of(to);
    apply_(view_of(to), operand_, name, where_);
  }

 private:
  template <class X>
  static void apply(const View<T, 0>& to, const void* operand, const PickPoint* name,
                    SourceLocation where) {
    update_element(to, *static_cast<const X*>(operand), name, where, [](auto& old, auto given) {
      return kiln::cast<T>(Updating<Function>{}(old, std::move(given)));
    });
  }

  const void* operand_;
  SourceLocation where_;
  void (*apply_)(const View<T, 0>&, const void*, const PickPoint*, SourceLocation);
};

}  // namespace detail

#define KILN_DEFINE_UPDATE(symbol, name)                                                         \
  template <detail::CapturedPlace To>                                                            \
  void operator symbol##=(To&& to,                                                               \
                          const detail::ElementUpdate<typename detail::ViewOf<To>::element_type, \
                                                      detail::elementwise::name>& update) {      \
    update(std::forward<To>(to));                                                                \
  }
KILN_ARITHMETIC_OPERATORS(KILN_DEFINE_UPDATE)
#undef KILN_DEFINE_UPDATE

template <detail::CapturedPlace To>
void operator++(To&& to) {
  std::forward<To>(to) += 1;
}

template <detail::CapturedPlace To>
void operator++(To&& to, int) {
  std::forward<To>(to) += 1;
}

template <detail::CapturedPlace To>
void operator--(To&& to) {
  std::forward<To>(to) -= 1;
}

template <detail::CapturedPlace To>
void operator--(To&& to, int) {
  std::forward<To>(to) -= 1;
}

}  // namespace kiln
