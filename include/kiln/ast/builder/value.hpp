// Kernel values whose type is known only while tracing. `Var<T>` wraps one.
#pragma once

#include <bit>
#include <concepts>
#include <type_traits>
#include <utility>

#include <kiln/ast/builder/handle.hpp>

namespace kiln::detail {

/// Constructor tags. They keep users' values from matching the constructors that only kiln calls.
struct FromNode {
  NodeId node;
};

struct FromPlace {
  NodeId place;
};

struct FromField {
  const Handle& whole;
  std::uint32_t field;
};

/// The language without static types. It is a namespace of its own, so that no `Var` finds its
/// operators. ast/builder/untyped.hpp has those, and the rest of its functions.
namespace untyped {

class Value;

/// An argument of an untyped function: a value, a host number or a node. As for a `Var`, a value
/// that has no name prints inline. It must not outlive the C++ statement that made it.
class Operand {
 public:
  template <class T>
    requires std::is_arithmetic_v<T>
  Operand(T number) : type_(&types::arithmetic<T>) {
    if constexpr (std::is_floating_point_v<T>) {
      bits_ =
          std::bit_cast<std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>(number);
    } else {
      bits_ = static_cast<std::uint64_t>(+number);
    }
  }
  Operand(const Value& value);
  Operand(Value&& value);
  Operand(FromNode from) : bits_(from.node) {}

  /// Adds the operand to the trace. Call this once.
  NodeId node() const {
    if (handle_ != nullptr) return is_last_use_ ? handle_->take() : handle_->place();
    return type_ != nullptr ? Builder::current().constant(*type_, bits_)
                            : static_cast<NodeId>(bits_);
  }

  const Type& type() const {
    if (handle_ != nullptr) return handle_->type();
    return type_ != nullptr ? *type_ : Builder::current().type(node());
  }

 private:
  const Handle* handle_ = nullptr;
  const Type* type_ = nullptr;  ///< Of a host number.
  std::uint64_t bits_ = 0;      ///< Of a host number, or else the node.
  bool is_last_use_ = false;
};

/// It copies and assigns as a C++ value does, and keeps the type that it was made with.
class Value {
 public:
  template <class T>
    requires std::is_arithmetic_v<T>
  Value(T number) : Value(Operand(number)) {}
  Value(const Operand& operand) : handle_(operand.node()) {}
  Value(const Value& other) : Value(Operand(other)) {}
  explicit Value(FromNode from) : handle_(from.node) {}
  explicit Value(FromPlace from) : handle_(Handle::ElementTag{}, from.place) {}
  explicit Value(FromField from) : handle_(from.whole, from.field) {}
  Value(const void* tree, Handle::Lower lower, SourceLocation where)
      : handle_(tree, lower, where) {}

  Value& operator=(const Value& other) & { return operator= <const Value&>(other); }

  /// Converts to this value's type.
  template <std::convertible_to<Operand> X>
  Value& operator=(X&& other) & {
    const NodeId value = Operand(std::forward<X>(other)).node();
    Builder::current().assign(handle_.place(), value);
    return *this;
  }

  const Type& type() const { return handle_.type(); }
  const Handle& handle() const { return handle_; }

  /// A place in memory or in a variable. The trace owns it, so `auto` copies and `auto&` refers.
  static Value& at(NodeId place) { return Builder::current().own(new Value(FromPlace{place})); }

  Value& field(std::uint32_t number) const {
    return Builder::current().own(new Value(FromField{handle_, number}));
  }

  /// An item of a fixed-size array.
  Value& operator[](const Operand& index) const {
    const Builder builder = Builder::current();
    const NodeId number = builder.convert(index.node(), types::i64);
    return at(builder.item(handle_.place(Role::temporary), number));
  }

 private:
  Handle handle_;
};

inline Operand::Operand(const Value& value) : handle_(&value.handle()) {}
inline Operand::Operand(Value&& value) : handle_(&value.handle()), is_last_use_(true) {}

}  // namespace untyped
}  // namespace kiln::detail
