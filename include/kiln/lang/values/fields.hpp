// The bases of `Var<T>`: what a type adds to a plain value.
#pragma once

#include <kiln/lang/trace/operands.hpp>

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

}  // namespace detail

/// The fields of a `T` in a kernel, and the constructor that takes one value for each.
template <class T>
struct Fields : detail::Stored<T> {
  using detail::Stored<T>::Stored;
};

/// Specialise this, with the same base and `using` line, to give `Var<T>` methods and constructors.
template <class T>
struct Methods : Fields<T> {
  using Fields<T>::Fields;
  /// Absent from a user's specialisation, whose constructors `CheckedConstructor` must not hide.
  using Unspecialised = void;
};

namespace detail {

/// `Methods<T>`, unless a type must put something between that and `Var<T>`.
template <class T>
struct BaseOfVar : std::type_identity<Methods<T>> {};

}  // namespace detail

}  // namespace kiln
