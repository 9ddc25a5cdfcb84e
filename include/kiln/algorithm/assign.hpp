// `assign`, `eval`, and `+=` and its kin: an expression evaluated by one kernel.
#pragma once

#include <utility>

#include <kiln/algorithm/expression/erased.hpp>
#include <kiln/algorithm/expression/functions.hpp>
#include <kiln/array/transfer.hpp>
#include <kiln/launch/loops/parallel_for.hpp>

namespace kiln {
namespace detail {

/// As `assign_input`, for an input with reductions inside it.
KILN_API void assign_reducing(const AnyView& to, Input& input, bool is_new, SourceLocation where);

template <class T, int N, class E>
void assign_view(const View<T, N>& view, const E& expression, bool is_new, SourceLocation where) {
  ErasedInput<E, T> input(expression, where);
  if constexpr (lazy_count<E> != 0) {
    assign_reducing({view, &type_of<T>()}, input, is_new, where);
  } else {
    assign_input({view, &type_of<T>()}, input, is_new, where);
  }
}

}  // namespace detail

/// Evaluates an expression, an array or a scalar into `to`, in one kernel. It is broadcast to the
/// shape of `to` and converted as `cast` would. The two sides may overlap.
template <class To, class From>
void assign(To&& to, const From& from,
            detail::SourceLocation where = detail::SourceLocation::current()) {
  using namespace detail;
  if constexpr (!DeviceArray<To>) {
    static_assert(always_false<To>, "kiln: assign(to, from) writes to an Array or a View");
  } else if constexpr (!std::is_same_v<ViewOf<To>, View<element_t<To>, rank_of<To>>>) {
    static_assert(always_false<To>, "kiln: cannot assign to a const array");
  } else if constexpr (!ElementwiseOrScalar<From>) {
    static_assert(always_false<To>,
                  "kiln: assign(to, from) reads an array expression, an Array, a View or a scalar. "
                  "Copy host data with to_device first");
  } else if constexpr (rank_of<From> > rank_of<To>) {
    static_assert(always_false<To>,
                  "kiln: the expression has more axes than the array that it is assigned to. "
                  "Reshape one of them");
  } else {
    check_fit<element_t<To>>(from, where);
    assign_view(writable_view(to, where), from, false, where);
  }
}

/// A new array with the values of an expression.
template <detail::Elementwise E>
Array<element_t<E>, E::rank> eval(
    const E& expression, detail::SourceLocation where = detail::SourceLocation::current()) {
  Array<element_t<E>, E::rank> result(detail::extents_of(where, expression), where);
  detail::assign_view(view_of(result), expression, true, where);
  return result;
}

/// Waits for all of kiln's work, and gives an expression's values in row-major order.
template <detail::Composite E>
auto to_host(const E& expression,
             detail::SourceLocation where = detail::SourceLocation::current()) {
  return kiln::to_host(kiln::eval(expression, where));
}

namespace detail {

/// The right side of `+=` and its kin. An operator cannot learn the user's line, but this can.
template <class Target, class Function>
class Update {
 public:
  template <ElementwiseOrScalar X>
  Update(const X& operand, SourceLocation where = SourceLocation::current())
      : operand_(&operand), where_(where), apply_(&apply<X>) {}

  void operator()(const Target& target) const { apply_(target, operand_, where_); }

 private:
  template <class X>
  static void apply(const Target& target, const void* operand, SourceLocation where) {
    kiln::assign(target, combine(Updating<Function>{}, target, *static_cast<const X*>(operand)),
                 where);
  }

  const void* operand_;
  SourceLocation where_;
  void (*apply_)(const Target&, const void*, SourceLocation);
};

}  // namespace detail

#define KILN_DEFINE_UPDATE(symbol, name)                                                      \
  template <detail::DeviceArray To>                                                           \
    requires(!detail::CapturedValue<To>)                                                      \
  void operator symbol##=(                                                                    \
      To&& to, const detail::Update<detail::ViewOf<To>, detail::elementwise::name>& update) { \
    update(view_of(to));                                                                      \
  }
KILN_ARITHMETIC_OPERATORS(KILN_DEFINE_UPDATE)
#undef KILN_DEFINE_UPDATE

}  // namespace kiln
