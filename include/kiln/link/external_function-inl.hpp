// Records a call of an external function, and the code that the kernel must link for it.
#pragma once

#include <kiln/link/external_function.hpp>
#include <kiln/link/linked_code.hpp>

namespace kiln::detail {

KILN_API NodeId record_external_call(const Prototype& prototype, const std::vector<Linkable>& code,
                                     NodeIds arguments) {
  const Builder builder = Builder::current();
  builder.state<LinkedCode>().add(prototype, code);
  builder.program().links_code = true;
  return builder.perform(builder.apply(
      prototype.cooperates ? Op::cooperative_call : Op::external_call, *prototype.types[0],
      std::move(arguments), {concat({"kiln_external(::", prototype.name, ")($*)"})}));
}

KILN_API NodeId record_checked_call(const Prototype& prototype, const std::vector<Linkable>& code,
                                    NodeIds arguments) {
  const Builder builder = Builder::current();
  const Type& pointer = *prototype.types[1];
  const NodeId result = builder.declare(*pointer.element);
  arguments.insert(arguments.begin(), builder.apply(Op::address, pointer, {result}));
  const NodeId status = record_external_call(prototype, code, std::move(arguments));
  const NodeId zero = builder.constant(types::i32, 0);
  builder.require(
      Op::require, builder.apply(Op::equal, types::boolean, {status, zero}), raise_as<Error>,
      concat({"the external function ", prototype.name, " returned status {}"}), status, zero);
  return result;
}

}  // namespace kiln::detail
