// Running totals, through all elements in row-major order or along one axis, and `copy_if`.
#pragma once

#include <functional>

#include <kiln/algorithm/expression/erased.hpp>
#include <kiln/algorithm/expression/tagged.hpp>
#include <kiln/algorithm/reduce/reducers.hpp>

namespace kiln {
namespace detail {

/// A scan with its types erased.
struct AnyScan {
  Operation op;
  Conversion to_output;
  /// A host value of the operation's type. Null for an inclusive scan.
  const void* init = nullptr;
};

/// The input has this shape, and elements of the operation's type.
KILN_API void scan_input(const AnyView& output, const Input& input, std::span<const Index> extents,
                         AxisSet axes, const AnyScan& scan, SourceLocation where);

/// The type that a scan of `In` into `Out` works in, so that only its results are converted.
template <class Out, class In, class Op>
auto scan_type() {
  using To = ComponentOf<Out>;
  using From = ComponentOf<In>;
  constexpr bool adds = std::is_same_v<Op, std::plus<>>;
  if constexpr (std::is_same_v<Out, bool> && Numeric<In> && !std::is_same_v<In, bool>) {
    return reducers::WideIfTaken<Op, std::conditional_t<Integer<In> && adds, Index, Widened<In>>,
                                 In>{};
  } else if constexpr (!Scalar<To> || !Scalar<From> || std::is_same_v<To, bool> ||
                       (!Scalar<Out> && !adds)) {
    return std::type_identity<Widened<Out>>{};
  } else if constexpr (Integer<From> && Floating<To> && sizeof(From) >= sizeof(float)) {
    return reducers::WideIfTaken<Op, WithComponents<Out, double>, Widened<Out>>{};
  } else if constexpr (fits_in<From, To> || (adds && Integer<To> && Integer<From>)) {
    // A sum of integers may wrap on the way, and is still right wherever it fits.
    return std::type_identity<Accumulator<Out>>{};
  } else {
    using Wide =
        std::conditional_t<Integer<To> && Floating<From>, double, Widened<Holding<From, To>>>;
    return reducers::WideIfTaken<Op, WithComponents<Out, Wide>, Widened<Out>>{};
  }
}

template <int Axis, class Out, int N, class E, class Op, class... Init>
void scan_into(const View<Out, N>& output, const E& from, const Op& op, SourceLocation where,
               const Init&... init) {
  static_assert(N == rank_of<E>, "kiln: a scan needs one rank on both sides. Reshape one of them");
  using T = typename decltype(scan_type<Out, element_t<E>, Op>())::type;
  const reducers::Combine<T, Op> combine{op};
  [[maybe_unused]] const auto start = [&]<class Value>(const Value& value) {
    if constexpr (std::is_same_v<Op, std::plus<>> && Integer<T> && IntegerLike<Value>) {
      return static_cast<T>(value);
    } else {
      return initial_value<T>(value, where);
    }
  };
  const auto run = [&](const auto&... first) {
    scan_input({output, &type_of<Out>()}, ErasedInput<E, T, Op, Out>(from, where),
               extents_of(where, from), axis_set<N, Axis>(),
               {erase_operation<T>(combine), trace_conversion<Out, T>, std::addressof(first)...},
               where);
  };
  run(start(init)...);
}

}  // namespace detail

/// Each element of `to` becomes the total of `from` up to and including that place.
/// `op` must be associative. The two sides may overlap.
template <int Axis = detail::no_axis_given, detail::DeviceArray To, detail::Elementwise From,
          class Op = std::plus<>>
void inclusive_scan(To&& to, const From& from, Op op = {},
                    detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::scan_into<Axis>(detail::writable_view(to, where), from, op, where);
}

/// Each element of `to` becomes the total of `init` and of `from` before that place.
template <int Axis = detail::no_axis_given, detail::DeviceArray To, detail::Elementwise From,
          class Init = element_t<To>, class Op = std::plus<>>
void exclusive_scan(To&& to, const From& from, const Init& init = {}, Op op = {},
                    detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::scan_into<Axis>(detail::writable_view(to, where), from, op, where, init);
}

// An `op` from namespace std brings <numeric>'s scans into the call, and they take any two
// arguments of one type. These forms outrank them.

template <int Axis = detail::no_axis_given, class T, int N, class Op>
void inclusive_scan(Array<T, N>& to, const Array<T, N>& from, Op op,
                    detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::scan_into<Axis>(detail::writable_view(to, where), from, op, where);
}

template <int Axis = detail::no_axis_given, class T, int N, class Init, class Op>
void exclusive_scan(Array<T, N>& to, const Array<T, N>& from, const Init& init, Op op,
                    detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::scan_into<Axis>(detail::writable_view(to, where), from, op, where, init);
}

template <int Axis = detail::no_axis_given, class T, int N, class Op>
void inclusive_scan(View<T, N> to, View<T, N> from, Op op,
                    detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::scan_into<Axis>(detail::writable_view(to, where), from, op, where);
}

template <int Axis = detail::no_axis_given, class T, int N, class Init, class Op>
void exclusive_scan(View<T, N> to, View<T, N> from, const Init& init, Op op,
                    detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::scan_into<Axis>(detail::writable_view(to, where), from, op, where, init);
}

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
  copy_tagged({output, &type_of<T>()}, view_of(count),
              ErasedInput<E, element_t<E>, T>(tagged, where), extents_of(where, tagged),
              trace_conversion<T, From>, where);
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
