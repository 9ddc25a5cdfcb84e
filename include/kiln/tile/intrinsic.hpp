// What the operations of kiln/tile are recorded with.
#pragma once

#include <kiln/ast/builder/trace.hpp>
#include <kiln/kiln.hpp>

namespace kiln::detail {
/// The node of a value, which passes may fold into its use.
template <AnyValue X>
NodeId temporary_of(const X& value) {
  if constexpr (HostValue<X>) {
    return node_of(value);
  } else {
    return handle_of(value).place(Role::temporary);
  }
}

/// Records an operation that has effects, on values of the host or the kernel.
template <class T = void, AnyValue... Operands>
auto perform_on(Op operation, SourceLocation where, const Operands&... operands) {
  Builder::current(where);
  return perform<T>(operation, {temporary_of(operands)...}, where);
}

template <class T>
Var<T*> address_of(const Var<T>& element) {
  const NodeId place = handle_of(element).place();
  return Var<T*>(FromNode{Builder::current().apply(Op::address, type_of<T*>(), {place})});
}

/// This thread's place in its block, with the axes flattened.
inline Var<int> thread_rank(SourceLocation where = {}) {
  return thread_property<int>(Op::thread_rank, where);
}

/// Throws a `TraceError` at the user's line unless `holds`.
inline void demand(bool holds, SourceLocation where, Pieces message) {
  const Builder builder = Builder::current(where);
  if (!holds) fail<TraceError>(builder.where(), message);
}

/// As in "16 x 64".
inline std::string describe_matrix(int rows, int columns) { return concat({rows, " x ", columns}); }

}  // namespace kiln::detail
