#pragma once

#include <algorithm>
#include <cstring>

#include <kiln/algorithm/expression/erased.hpp>

namespace kiln::detail {

// The traces of these two functions have a `CallKey::plan` of zeros, which no kernel in the same
// `CallSites` has.

KILN_API std::shared_ptr<ParallelLoop> inspect_input(const Input& input, SourceLocation where) {
  const auto body = [&] {
    NodeIds values;
    for (const AnyView& leaf : input.leaves)
      values.push_back(declare_any_value(leaf.kind == AnyView::Kind::table ? pointer_to(*leaf.type)
                                                                           : *leaf.type));
    Builder::current().add_parameter(types::i64);  // The loop's index.
    return input.evaluate(input.expression, values.data());
  };
  return trace_for(input.sites, {where}, [&](Tracing tracing) {
    return inspect_function("map", 1, where, tracing, body);
  });
}

KILN_API std::shared_ptr<ParallelLoop> inspect_operation(const Operation& operation, Index calls,
                                                         SourceLocation where) {
  const auto body = [&] {
    const NodeId a = declare_any_value(*operation.type), b = declare_any_value(*operation.type);
    Builder::current().add_parameter(types::i64);  // The loop's index.
    return operation.trace(operation.function, a, b);
  };
  auto function = trace_for(operation.sites, {where}, [&](Tracing tracing) {
    return inspect_function("operation", 1, where, tracing, body);
  });
  require_repeatable(*function,
                     "the operation of a reduction or a scan, which kiln may run more than once on "
                     "the same values. Move it into a map of the input");
  check_accesses(*function, {&calls, 1}, nullptr, where);
  return function;
}

KILN_API bool is_same_leaf(const AnyView& a, const AnyView& b) {
  if (a.kind != b.kind || a.type != b.type) return false;
  if (a.is_host_scalar()) return std::memcmp(a.data(), b.data(), a.type->size) == 0;
  return a.data() == b.data() && std::ranges::equal(a.extents(), b.extents()) &&
         std::ranges::equal(a.strides(), b.strides());
}

}  // namespace kiln::detail
