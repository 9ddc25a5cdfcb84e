// Raw pointers as kernel values. Nothing checks what they reach.
#pragma once

#include <memory>

#include <kiln/ast/builder/span.hpp>
#include <kiln/lang/values/var.hpp>

namespace kiln {
namespace detail {

/// An element of an array of `T`, which is read-only if `T` is const.
template <class T>
using Reference =
    std::conditional_t<std::is_const_v<T>, const Var<std::remove_const_t<T>>&, Var<T>&>;

template <class T>
decltype(auto) element_at(NodeId place) {
  return static_cast<Reference<Checked<T>>>(refer_to<std::remove_const_t<T>>(place));
}

template <class T>
Var<T*> operator+(const Var<T*>& pointer, const Subscript& offset) {
  const NodeId start = handle_of(pointer).place(Role::temporary);
  return Var<T*>(FromNode{Shape::unbounded(start).row(offset.take()).data});
}

template <class T>
Var<T*> operator+(const Subscript& offset, const Var<T*>& pointer) {
  return pointer + offset;
}

template <class T, IntegerValue X>
Var<T*> operator-(const Var<T*>& pointer, X&& offset) {
  return pointer + -Var<Index>(std::forward<X>(offset));
}

template <class T>
Var<T*>& operator+=(Var<T*>& pointer, const Subscript& offset) {
  return pointer = pointer + offset;
}

template <class T>
Var<T*>& operator-=(Var<T*>& pointer, const Subscript& offset) {
  return pointer = pointer - Var<Index>(FromNode{offset.take()});
}

#define KILN_DEFINE_STEP(symbol, update)           \
  template <class T>                               \
  Var<T*>& operator symbol(Var<T*>& pointer) {     \
    return pointer update 1;                       \
  }                                                \
  template <class T>                               \
  Var<T*> operator symbol(Var<T*>& pointer, int) { \
    Var<T*> old = pointer;                         \
    symbol pointer;                                \
    return old;                                    \
  }
KILN_DEFINE_STEP(++, +=)
KILN_DEFINE_STEP(--, -=)
#undef KILN_DEFINE_STEP

template <class X>
concept PointerValue =
    std::is_null_pointer_v<X> || (AnyValue<X> && std::is_pointer_v<element_t<X>>);

/// Pointers that C++ can compare.
template <class A, class B>
concept PointerOperands =
    PointerValue<A> && PointerValue<B> && (KernelValue<A> || KernelValue<B>) &&
    requires(element_t<A> a, element_t<B> b) { a == b; };

template <PointerValue X>
Var<Index> address_bits(const X& pointer) {
  if constexpr (std::is_null_pointer_v<X>) {
    return 0;
  } else {
    return Var<Index>(
        FromNode{lower_operation(Op::address_bits, types::i64, {node_of(pointer)}, {})});
  }
}

template <class A, class B>
  requires PointerOperands<A, B>
Var<Index> operator-(const A& a, const B& b) {
  return (address_bits(a) - address_bits(b)) / Index{sizeof(std::remove_pointer_t<element_t<A>>)};
}

#define KILN_DEFINE_COMPARISON(symbol, name)            \
  template <class A, class B>                           \
    requires PointerOperands<A, B>                      \
  Var<bool> operator symbol(const A & a, const B & b) { \
    return address_bits(a) symbol address_bits(b);      \
  }
KILN_COMPARISON_OPERATORS(KILN_DEFINE_COMPARISON)
KILN_EQUALITY_OPERATORS(KILN_DEFINE_COMPARISON)
#undef KILN_DEFINE_COMPARISON

}  // namespace detail

template <class T>
struct Fields<T*> : detail::Stored<T*> {
  using detail::Stored<T*>::Stored;

  template <std::same_as<std::nullptr_t> Null>
  Fields(Null /*null*/)
      : detail::Stored<T*>(detail::FromNode{detail::Element<T*>::constant(nullptr)}) {}

  detail::Reference<T> operator[](const detail::Subscript& index) const {
    using namespace detail;
    const Shape memory = Shape::unbounded(handle_of(*this).place(Role::temporary));
    return element_at<T>(memory.element({index.take()}));
  }
  detail::Reference<T> operator*() const { return (*this)[0]; }
  auto operator->() const { return std::addressof(**this); }
};

}  // namespace kiln
