// The tree of a kernel, for tests that look inside it.
#pragma once

#include <algorithm>

#include <kiln/ast/trace_program.hpp>

#include "support/testing.hpp"

namespace testing {

template <class... Params>
kiln::detail::Program trace_of(const auto& body) {
  using namespace kiln::detail;
  return program_of(*std::static_pointer_cast<TracedKernel>(
      Signature<Params...>::trace(body, {}, SourceLocation::current())));
}

/// The last use of the variable that has this name.
inline kiln::detail::NodeId node_named(const kiln::detail::Program& program,
                                       std::string_view name) {
  using namespace kiln::detail;
  NodeId found = no_node;
  for_each_node(program, [&](NodeId id, const Node& node) {
    if (node.is(Op::variable) && program.variables[node.variable()].name == name) found = id;
  });
  REQUIRE(found != no_node);
  return found;
}

}  // namespace testing
