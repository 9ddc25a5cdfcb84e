// `Var<T>`: a value in a kernel.
#pragma once

#include <limits>
#include <string>
#include <utility>

#include <kiln/lang/trace/operands.hpp>
#include <kiln/lang/values/operators.hpp>

namespace kiln {
namespace detail {

/// The named parts of a `T`, or its `[]`. `whole` is the value's own handle.
template <class T, class Same = T>
struct Members {
  explicit Members(const Handle& /*whole*/) {}
};

/// A value with its members, and the constructors that only kiln calls.
template <class T>
class Stored : public TypedValue, public Members<T> {
 public:
  explicit Stored(FromNode from) : TypedValue(from), Members<T>(own_handle()) {}
  explicit Stored(FromPlace from) : TypedValue(from), Members<T>(own_handle()) {}
  explicit Stored(FromField from) : TypedValue(from), Members<T>(own_handle()) {}
  Stored(const void* tree, Handle::Lower lower, SourceLocation where)
      : TypedValue(tree, lower, where), Members<T>(own_handle()) {}

 private:
  const Handle& own_handle() const { return handle_of(static_cast<const TypedValue&>(*this)); }
};

/// A base of every `Methods<T>` that the user has not specialised. `CheckedConstructor` must not
/// hide the constructors of a specialisation.
struct UnspecialisedMethods {};

}  // namespace detail

/// The fields of a `T` in a kernel, and the constructor that takes one value for each.
template <class T>
struct Fields : detail::Stored<T> {
  using detail::Stored<T>::Stored;
};

/// Specialise this to give `Var<T>` methods and constructors. Derive from `Fields<T>`, and inherit
/// its constructors.
template <class T>
struct Methods : Fields<T>, detail::UnspecialisedMethods {
  using Fields<T>::Fields;
};

namespace detail {

/// `Methods<T>`, unless a type must put something between that and `Var<T>`.
template <class T>
struct BaseOfVar : std::type_identity<Methods<T>> {};

}  // namespace detail

/// A variable of type `T` in a kernel. It copies, converts and computes as a `T` does.
template <class T>
class Var : public detail::BaseOfVar<T>::type, public detail::Operators<T> {
  using Check = detail::Checked<T>;
  static_assert(!std::is_const_v<T>, "kiln: write const Var<T>, not Var<const T>");
  using Base = typename detail::BaseOfVar<T>::type;

 public:
  using value_type = T;
  using Base::Base;

  /// Starts as `T{}`.
  Var(KILN_WHERE)
      : Base(detail::FromNode{detail::Builder::current(where).literal(
            [] { return detail::node_of(detail::default_value<T>()); })}) {}

  Var(const Var& other, KILN_WHERE) : Base(detail::FromNode{detail::node_as<T>(other, where)}) {}

  template <detail::ConvertsTo<T> X>
    requires detail::Arithmetic<X>
  explicit(detail::Truncates<X, T>) Var(X value, KILN_WHERE)
      : Base(detail::FromNode{detail::node_as<T>(value, where)}) {}

  template <detail::ConvertsTo<T> X>
    requires(!detail::Arithmetic<detail::Plain<X>>)
  explicit(detail::Truncates<X, T>) Var(X&& value, KILN_WHERE)
      : Base(detail::FromNode{detail::node_as<T>(std::forward<X>(value), where)}) {}

  /// By value, so that the right side is read before the left is evaluated, as in C++.
  Var& operator=(Var value) & {
    take_value_of(value);
    return *this;
  }

  template <detail::Truncates<T> X>
  Var& operator=(X value) & {
    return *this = Var(value);
  }

  const Var& operator=(Var /*value*/) const& {
    static_assert(detail::check_writable<const Var>());
    return *this;
  }

  template <detail::HasAxes X>
  void operator=(const X& /*array*/) const& {
    static_assert(!detail::TileValue<X>,
                  "kiln: this assigns a whole tile to one value. Reduce it, or use store_tile");
    static_assert(detail::TileValue<X>,
                  "kiln: this assigns a whole array to one value. Index it: x[i], or m(i, j)");
  }

  /// The address of a host object means nothing in a kernel.
  Var& operator&() const {
    static_assert(detail::always_false<T>,
                  "kiln: & does not apply to a kernel value. Atomics take the element itself, as "
                  "in atomic_add(x[i], v). For a pointer, write x.data() + i");
    return const_cast<Var&>(*this);
  }

 protected:
  void take_value_of(const Var& value) {
    const detail::NodeId node = handle_of(value).take();
    detail::Builder::current().assign(handle_of(*this).place(), node);
  }
};

template <detail::AnyValue X>
Var(X&&) -> Var<element_t<X>>;

namespace detail {

/// A value that is an element of memory. The trace owns it, so `auto` copies and `auto&` refers.
template <class T>
auto& refer_to(NodeId place) {
  return Builder::current().own(new Var<Checked<T>>(FromPlace{place}));
}

/// Records an operation that has effects, on operands that are already nodes.
template <class T = void>
auto perform(Op operation, NodeIds operands, SourceLocation where) {
  const Builder builder = Builder::current(where);
  if constexpr (std::is_void_v<T>) {
    builder.perform(builder.apply(operation, types::nothing, std::move(operands)));
  } else {
    return Var<T>(
        FromNode{builder.perform(builder.apply(operation, type_of<T>(), std::move(operands)))});
  }
}

}  // namespace detail

/// A variable that has this name in the printed source and in the debugger.
template <detail::AnyValue X>
Var<element_t<X>> named(std::string name, X&& value, KILN_WHERE) {
  Var<element_t<X>> result(std::forward<X>(value), where);
  handle_of(result).declare_as(std::move(name));
  return result;
}

/// Converts as `static_cast` does, except that float to integer saturates and NaN gives 0.
template <class To, detail::KernelValue X>
  requires(!detail::CastsLanes<element_t<X>, To>)
auto cast(X&& value, KILN_WHERE) {
  static_assert(
      requires(element_t<X> from) { static_cast<element_t<To>>(from); },
      "kiln: C++ has no conversion between these types. To keep the bits, use bit_cast");
  using T = element_t<To>;
  constexpr bool has_parts = detail::description_of<T>.is_record() ||
                             detail::description_of<T>.is_array() ||
                             detail::description_of<element_t<X>>.is_record();
  constexpr bool has_unit = requires { typename T::period; };
  if constexpr ((has_parts || has_unit) && !std::is_same_v<T, element_t<X>>) {
    detail::Builder::current(where);
    return Var<T>(std::forward<X>(value));
  } else {
    return detail::make_expression<detail::Op::cast, T>(where, std::forward<X>(value));
  }
}

/// In a generic function, `cast<T>(2)` gives a kernel value if `T` is one.
template <detail::KernelValue To, detail::HostValue X>
Var<element_t<To>> cast(X value, KILN_WHERE) {
  return {kiln::cast<element_t<To>>(value), where};
}

using std::bit_cast;

/// The same bits as another type of the same size.
template <class To, detail::KernelValue X>
auto bit_cast(X&& value, KILN_WHERE) {
  static_assert(sizeof(element_t<To>) == sizeof(element_t<X>),
                "kiln: bit_cast needs two types of the same size. To keep the value, use cast");
  return detail::make_expression<detail::Op::bit_cast, element_t<To>>(where,
                                                                      std::forward<X>(value));
}

}  // namespace kiln

template <class T>
struct std::numeric_limits<kiln::Var<T>> : std::numeric_limits<T> {};
