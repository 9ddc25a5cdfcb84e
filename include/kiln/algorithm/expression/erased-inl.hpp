#pragma once

#include <kiln/algorithm/expression/erased.hpp>

namespace kiln::detail {

// These traces have a `CallKey::plan` of zeros, which no kernel in the same `CallSites` has.

KILN_API std::shared_ptr<ParallelLoop> inspect_input(const Input& input, SourceLocation where) {
  const auto body = [&] {
    NodeIds values;
    for (const AnyView& leaf : input.leaves) values.push_back(declare_any_value(*leaf.type));
    Builder::current().add_parameter(types::i64);
    return input.evaluate(input.expression, values.data());
  };
  return trace_for(input.sites, {where}, [&] { return inspect_function("map", 1, where, body); });
}

KILN_API std::shared_ptr<ParallelLoop> inspect_operation(const Operation& operation, Index calls,
                                                         SourceLocation where) {
  const auto body = [&] {
    const NodeId a = declare_any_value(*operation.type), b = declare_any_value(*operation.type);
    Builder::current().add_parameter(types::i64);
    return operation.trace(operation.function, a, b);
  };
  auto function = trace_for(operation.sites, {where},
                            [&] { return inspect_function("operation", 1, where, body); });
  require_repeatable(*function,
                     "the operation of a reduction or a scan, which kiln may run more than once on "
                     "the same values. Move it into a map of the input");
  check_accesses(*function, {&calls, 1}, nullptr, where);
  return function;
}

}  // namespace kiln::detail
