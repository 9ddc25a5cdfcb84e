// `copy_if`: the elements that pass a test, in their order.
#pragma once

#include <kiln/algorithm/expression/erased.hpp>
#include <kiln/algorithm/expression/tagged.hpp>
#include <kiln/algorithm/outputs.hpp>

namespace kiln {
namespace detail {

/// Each element of the input is `Tagged` with whether to keep it. Sets `count`, which has rank 0.
KILN_API void copy_tagged(const AnyView& output, const AnyView& count, const Input& input,
                          std::span<const Index> extents, Conversion to_output,
                          SourceLocation where);

struct TagWith {
  template <class T>
  Var<Tagged<T, bool>> operator()(const Var<T>& value, const auto& flag) const {
    return {value, kiln::cast<bool>(flag)};
  }
};

template <class Predicate>
struct TagBy {
  template <class T>
  Var<Tagged<T, bool>> operator()(Var<T> value) const {
    static_assert(std::is_invocable_v<const Predicate&, Var<T>&>,
                  "kiln: the test of copy_if is an array of flags, such as x > 0, or a function of "
                  "one element, such as [](auto v) { return v > 0; }");
    return {value, kiln::cast<bool>(Var(predicate(value)))};
  }

  [[no_unique_address]] Predicate predicate;
};

template <class From, class T, class E>
Array<Index, 0> compact(const View<T>& output, const E& tagged, SourceLocation where) {
  Array<Index, 0> count({}, where);
  copy_tagged({output, &type_of<T>()}, view_of(count), ErasedInput<E, element_t<E>, T>(tagged),
              extents_of(where, tagged), trace_conversion<T, From>, where);
  return count;
}

}  // namespace detail

/// Copies the elements that pass `test` to the start of `to`, in row-major order, and gives their
/// number without waiting. `test` is a function of one element, or an array or expression of flags.
template <detail::DeviceArray To, detail::Elementwise From, class Test>
Array<Index, 0> copy_if(To&& to, const From& from, const Test& test,
                        detail::SourceLocation where = detail::SourceLocation::current()) {
  using namespace detail;
  static_assert(rank_of<To> == 1, "kiln: copy_if writes to an array of rank 1. Reshape it");
  if constexpr (Elementwise<Test>) {
    return compact<element_t<From>>(writable_view(to, where), combine(TagWith{}, from, test),
                                    where);
  } else {
    return compact<element_t<From>>(writable_view(to, where),
                                    combine(TagBy<std::decay_t<Test>>{test}, from), where);
  }
}

}  // namespace kiln
