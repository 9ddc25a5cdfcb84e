// Records device functions, their returns and their calls. Nothing here depends on their types.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include <kiln/ast/builder/handle.hpp>
#include <kiln/core/callback.hpp>
#include <kiln/core/options.hpp>

namespace kiln {

/// The second argument of `device_function`. All else follows the kernel that calls it.
struct FunctionOptions {
  std::string name{};
  std::vector<std::string> arg_names{};
  Inlining inlining = Inlining::automatic;
  int stack_bytes = 8 * 1024;  ///< The stack that a GPU thread may use for recursion.
};

namespace detail {

struct FunctionIdentity {
  FunctionOptions options;
  SourceLocation where;
};

/// For `Parts::make`: each part is a new parameter of the function that is being traced.
struct NewParameters {
  static NodeId value(const Type& type) { return span(type, not_a_view)[0]; }
  static NodeIds span(const Type& type, int rank) {
    return Builder::current().add_parameter(type, rank);
  }
};

/// For `Parts::make`: the parts are nodes that are already there.
struct KnownParts {
  NodeId value(const Type& /*type*/) { return *next++; }
  NodeIds span(const Type& /*type*/, int rank) {
    const NodeId* first = std::exchange(next, next + 1 + 2 * rank);
    return {first, next};
  }

  const NodeId* next;
};

/// The number of the function for these argument types. `trace_body` runs if this trace has not
/// met it yet, even in part: that is how recursion ends.
KILN_API std::uint32_t find_function(const std::shared_ptr<const FunctionIdentity>& identity,
                                     const void* signature, Callback<void()> trace_body);

/// Says that the function that is being traced returns one value.
KILN_API void set_result(const Type& type);

/// Says that the function returns several values, through the parameters that `declare` adds.
KILN_API void set_results(Callback<void()> declare);

KILN_API void record_return(const NodeIds& values, SourceLocation where);

/// Returns the nodes of the result.
KILN_API NodeIds record_call(std::uint32_t function, NodeIds arguments, SourceLocation where);

}  // namespace detail
}  // namespace kiln
