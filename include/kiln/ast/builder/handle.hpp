// The rule that gives kernel values C++'s value semantics.
#pragma once

#include <cstdint>
#include <string>

#include <kiln/ast/builder/builder.hpp>

namespace kiln::detail {

/// A value starts as an expression and the point at which it was made, and records nothing. If it
/// is used once, unnamed, before anything has changed, it prints inline. Otherwise it is declared
/// as a variable back at its point. So kernel values copy, keep and alias as C++ values do.
class Handle {
 public:
  /// Turns an expression template into nodes.
  using Lower = NodeId (*)(const void* tree);
  struct ElementTag {};

  KILN_API explicit Handle(NodeId value, SourceLocation where = {});
  KILN_API Handle(const void* tree, Lower lower, SourceLocation where);
  /// Refers to an element of memory, and keeps the indices that it has now.
  KILN_API Handle(ElementTag, NodeId place);
  /// Refers to a field of `whole`.
  Handle(const Handle& whole, std::uint32_t field)
      : state_(State::field), node_(field), whole_(&whole) {}

  /// A new value that equals `other`. No two handles share a variable.
  KILN_API Handle(const Handle& other);
  Handle& operator=(const Handle&) = delete;
  KILN_API ~Handle();

  /// The variable or the element that holds the value. It can be assigned to.
  KILN_API NodeId place(Role role = Role::local) const;

  /// The value, for a use as an rvalue.
  KILN_API NodeId take() const;

  /// Takes the value only if its expression can be used inline, and leaves that to the caller.
  KILN_API bool take_inline() const;

  /// The expression that the value was made from.
  KILN_API NodeId expression() const;

  /// Makes a new copy of a variable stand for the variable itself.
  KILN_API void alias() const;

  /// Declares the value now, under a name that the debugger shows.
  KILN_API void declare_as(std::string name) const;

  KILN_API const Type& type() const;
  SourceLocation where() const { return where_; }

 private:
  enum class State : std::uint8_t { pending, element, settled, field };

  KILN_API Trace& visit() const;
  KILN_API NodeId copy_at_point(Trace& trace, NodeId value) const;
  KILN_API NodeId freeze_place(Trace& trace, NodeId place) const;
  KILN_API VariableId variable_in(const Trace& trace) const;
  KILN_API void end_as_copy(Trace& trace) const;

  mutable State state_ = State::pending;
  mutable bool is_spent_ = false;  ///< Printed inline once. A second time would double the tree.
  mutable NodeId node_ = no_node;
  const Handle* whole_ = nullptr;
  const void* tree_ = nullptr;
  Lower lower_ = nullptr;
  mutable InsertionPoint point_{};
  SourceLocation where_{};
};

}  // namespace kiln::detail
