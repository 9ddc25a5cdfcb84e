// matmul with its types erased: what the templates in matmul.hpp hand their work to.
#pragma once

#include <kiln/algorithm/expression/erased.hpp>
#include <kiln/algorithm/matmul/plan.hpp>

namespace kiln::detail::gemm {

/// The user's epilogue and its arguments.
struct Epilogue {
  using Function = Callback<NodeId(FromNode sum, FromNode batch, FromNode row, FromNode column)>;
  /// Adds its parameters to the current trace, and passes on the function that uses them.
  Callback<void(Callback<void(Function)> use)> declare;
  /// Checks its arguments, and passes them on. The kernel is for error messages.
  Callback<void(const TracedKernel&, Callback<void(ArgumentList)> use)> bind;
  const Type& result;
  AnyFunction address;
};

/// A factor as the user gave it. Its leaves are changed in place.
struct GivenFactor {
  Input& input;
  std::span<const Index> extents;
};

struct Product {
  AnyView c;  ///< With its `type`.
  GivenFactor a, b;
  const Epilogue* epilogue;  ///< May be null.
  CallSites* sites;          ///< Null if the factors or the epilogue must be traced at each call.
  SourceLocation where;
};

KILN_API void run_product(const Target& target, const Product& product);

}  // namespace kiln::detail::gemm
