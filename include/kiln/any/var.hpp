// `AnyScalar` and `AnyVar`: a number of a run-time type, on the host and in a kernel.
#pragma once

#include <cstring>
#include <functional>
#include <utility>

#include <kiln/any/type.hpp>
#include <kiln/lang/control/branch.hpp>
#include <kiln/lang/trace/print.hpp>

namespace kiln {

class AnyVar;
class AnyScalar;

template <>
inline constexpr bool detail::is_untyped<AnyVar> = true;
template <>
inline constexpr bool detail::is_untyped<AnyScalar> = true;

namespace detail::dynamic {

/// Holds all that argument-dependent lookup should find for an `AnyVar`. The rest of `dynamic`
/// stays out of that lookup, where it would compete with users' functions.
namespace operators {
struct HasOperators {};
}  // namespace operators

/// A `Var` or a host value that an `AnyVar` can hold. An unscoped enum is its integer.
template <class X>
concept Typed = AnyValue<X> && Supported<Computed<element_t<X>>>;

template <class X>
concept Untyped = is_untyped<Plain<X>>;

/// The operands of a function that only <kiln/any.hpp> defines.
template <class... Xs>
concept Operands = ((Typed<Xs> || Untyped<Xs>) && ...) && (Untyped<Xs> || ...);

}  // namespace detail::dynamic

/// A host number with its type. As an argument, it becomes an `AnyVar`.
class AnyScalar : detail::dynamic::operators::HasOperators {
 public:
  template <detail::dynamic::Supported T>
  AnyScalar(T value) : type_(type_of<T>) {
    std::memcpy(bytes_, &value, sizeof value);
  }

  AnyType type() const { return type_; }

  /// Converts to a `Var`, in a kernel that has captured this scalar.
  template <detail::dynamic::Typed V>
    requires detail::KernelValue<V>
  operator V() const;

 private:
  friend const void* bytes_of(const AnyScalar& scalar) { return scalar.bytes_; }

  alignas(__int128_t) std::byte bytes_[sizeof(__int128_t)]{};
  AnyType type_;
};

namespace detail::dynamic {

inline NodeId constant_of(const AnyScalar& scalar, SourceLocation where) {
  Builder::current(where);
  return with_type(AllTypes{}, scalar.type(), [&]<class T>(T value) {
    std::memcpy(static_cast<void*>(&value), bytes_of(scalar), sizeof value);
    return Element<T>::constant(value);
  });
}

inline NodeId convert(NodeId value, const Type& to) {
  const Builder builder = Builder::current();
  const Type& from = builder.type(value);
  demand(!from.is_wide_integer() || !to.is_half_float(), {},
         {"there is no conversion from ", AnyType(from).name(), " to ", AnyType(to).name(),
          ". Write cast<float>(...) first"});
  return builder.convert(value, to);
}

/// Whether `to` is as wide as `from`, and keeps its fraction if it has one.
inline bool is_wide_enough(AnyType to, AnyType from) {
  if (to == from) return true;
  if (from.is_floating()) return to.is_floating() && to.size() > from.size();
  return to != kiln::type_of<bool> && to.size() >= from.size();
}

/// The value, for its last use.
inline NodeId take(const AnyVar& var);

/// The handle, for a write. Throws if `var` is an element of a read-only array.
inline const Handle& writable(const AnyVar& var);

}  // namespace detail::dynamic

/// A variable in a kernel. It keeps the type of its first value, and copies, converts and computes
/// as a `Var` of that type does.
class AnyVar : detail::dynamic::operators::HasOperators {
 public:
  AnyVar(const AnyVar& other, KILN_WHERE) : AnyVar(other.node(where)) {}

  /// A temporary may print inline. `other` stays valid, so this is not a move constructor.
  template <std::same_as<AnyVar> X>
  AnyVar(X&& other, KILN_WHERE) : AnyVar(std::forward<X>(other).node(where)) {}

  template <detail::dynamic::Typed X>
  AnyVar(X&& value, KILN_WHERE)
      : AnyVar(detail::FromNode{detail::node_as<element_t<X>>(std::forward<X>(value), where)}) {
    using namespace detail;
    if constexpr (HostValue<X>) {
      check_literal_ = [value](AnyType to) {
        dynamic::with_type(dynamic::AllTypes{}, to,
                           [&]<class T>(T) { check_fit<T>(value, Builder::current().where()); });
      };
    }
  }

  /// From a scalar that the lambda has captured.
  AnyVar(const AnyScalar& scalar, KILN_WHERE)
      : AnyVar(detail::FromNode{detail::dynamic::constant_of(scalar, where)}) {}

  // Only kiln calls these two.
  explicit AnyVar(detail::FromNode from) : value_(from) {}
  AnyVar(detail::FromPlace from, bool is_read_only)
      : value_(from), is_element_(true), is_read_only_(is_read_only) {}

  /// Converts to this variable's type. By value, as for a `Var`.
  AnyVar& operator=(AnyVar value) & {
    warn_of_loss(value);
    const detail::NodeId node =
        detail::dynamic::convert(detail::dynamic::take(value), described(type()));
    detail::Builder::current().assign(detail::dynamic::writable(*this).place(), node);
    return *this;
  }

  AnyType type() const { return AnyType(value_.type()); }

  // An `AnyVar` converts to a `Var` of any arithmetic type, and to a condition.

  template <detail::dynamic::Typed V>
    requires detail::KernelValue<V>
  operator V() const& {
    return AnyVar(*this);
  }
  template <detail::dynamic::Typed V>
    requires detail::KernelValue<V>
  operator V() && {
    return V(Var<element_t<V>>(detail::FromNode{
        detail::dynamic::convert(detail::dynamic::take(*this), detail::type_of<element_t<V>>())}));
  }

  operator detail::Condition() const& { return AnyVar(*this); }
  operator detail::Condition() && { return {std::move(*this).operator Var<bool>()}; }

  /// The address of a host object means nothing in a kernel.
  void operator&() const = delete;

 private:
  friend const detail::Handle& handle_of(const AnyVar& var) { return var.value_.handle(); }
  friend const detail::Handle& detail::dynamic::writable(const AnyVar& var);

  detail::FromNode node(detail::SourceLocation where) const& {
    detail::Builder::current(where);
    return {handle_of(*this).place()};
  }
  detail::FromNode node(detail::SourceLocation where) && {
    detail::Builder::current(where);
    return {detail::dynamic::take(*this)};
  }

  /// Containers assign where the user sees no `=`, as in `std::swap`, so a variable warns of a type
  /// that it cannot hold. A host number goes by its value, unless it would lose a fraction.
  void warn_of_loss(const AnyVar& value) const {
    const AnyType to = type(), from = value.type();
    if (value.check_literal_ && (!from.is_floating() || to.is_floating()))
      return value.check_literal_(to);
    if (is_element_ || detail::dynamic::is_wide_enough(to, from)) return;
    detail::warn(detail::Builder::current().where(),
                 {"an AnyVar of type ", to.name(), " is assigned one of type ", from.name(),
                  ", which it cannot hold, on this line or by std::swap or a container after it. "
                  "Write cast(v.type(), ...) if the conversion is meant. To replace an item of a "
                  "container, pop it and push the new value"});
  }

  detail::untyped::Value value_;
  /// Set while the value is a host number. It warns if that does not fit a type.
  mutable std::function<void(AnyType)> check_literal_;
  bool is_element_ = false;
  bool is_read_only_ = false;
};

template <detail::dynamic::Typed V>
  requires detail::KernelValue<V>
AnyScalar::operator V() const {
  return AnyVar(*this);
}

namespace detail::dynamic {

inline NodeId take(const AnyVar& var) { return handle_of(var).take(); }

inline const Handle& writable(const AnyVar& var) {
  demand(!var.is_read_only_, {},
         {"this ", var.type().name(),
          " is an element of a read-only array. To write to it, make its AnyView from an array or "
          "a pointer that is not const"});
  var.check_literal_ = nullptr;
  return handle_of(var);
}

namespace operators {

/// What a `Subscript` holds.
template <Untyped X>
NodeId index_node(X&& value, SourceLocation where) {
  const AnyVar index(std::forward<X>(value), where);
  demand(!index.type().is_floating(), {},
         {"an index must be an integer, but this is a ", index.type().name(),
          ". Convert it with cast<int>(...)"});
  demand(index.type().size() <= sizeof(Index), {},
         {"an index has at most 64 bits, but this is of type ", index.type().name(),
          ". Convert it with cast<Index>(...)"});
  return convert(take(index), types::i64);
}

/// Adds an argument of `print`.
template <Untyped X>
void add_printed(PrintCall& call, X&& argument, const Placeholder& placeholder) {
  const AnyVar value = std::forward<X>(argument);
  const FormatKind kind = value.type().is_floating()  ? FormatKind::floating
                          : value.type().is_integer() ? FormatKind::integer
                                                      : FormatKind::boolean;
  demand(placeholder.suits(kind), {},
         {"print's format has a specification that does not suit ", value.type().name(),
          ". Write {}, or convert the value with cast<T>(...)"});
  call.add_value(take(value), kind, placeholder);
}

}  // namespace operators
}  // namespace detail::dynamic

/// Converts to a type that is known at run time, as `cast<T>` would.
inline AnyVar cast(AnyType to, AnyVar value) {
  return AnyVar(
      detail::FromNode{detail::dynamic::convert(detail::dynamic::take(value), described(to))});
}

template <detail::dynamic::Typed To, class X>
  requires std::is_same_v<detail::Plain<X>, AnyVar>
Var<element_t<To>> cast(X&& value, KILN_WHERE) {
  return AnyVar(std::forward<X>(value), where);
}

template <detail::dynamic::Typed To>
Var<element_t<To>> cast(const AnyScalar& value, KILN_WHERE) {
  return AnyVar(value, where);
}

/// The same bits as another type of the same size.
inline AnyVar bit_cast(AnyType to, AnyVar value) {
  detail::demand(to.size() == value.type().size(), {},
                 {"bit_cast needs two types of the same size, but it was given ",
                  value.type().name(), " and ", to.name(), ". To keep the value, use cast"});
  return AnyVar(detail::FromNode{detail::lower_operation(detail::Op::bit_cast, described(to),
                                                         {detail::dynamic::take(value)}, {})});
}

template <detail::dynamic::Typed To>
Var<element_t<To>> bit_cast(AnyVar value) {
  return bit_cast(type_of<detail::Computed<element_t<To>>>, std::move(value));
}

}  // namespace kiln
