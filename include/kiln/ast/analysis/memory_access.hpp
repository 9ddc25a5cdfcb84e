// Which memory a kernel may read or write, besides its own.
#pragma once

#include <vector>

#include <kiln/ast/analysis/outside_writes.hpp>
#include <kiln/ast/analysis/pointers.hpp>
#include <kiln/core/abi/argument.hpp>

namespace kiln::detail {

struct MemoryAccess {
  struct Constant {
    Index address;
    Use use;
  };

  /// `Pointers` cannot tell raw pointers apart. So in this copy of the program, each of them
  /// becomes a variable of its own.
  explicit MemoryAccess(Program program) {
    const bool acquires = has_effects(program, effect::acquires);
    std::vector<Poll> flags;
    if (has_effects(program, effect::communicates)) flags = PollFinder::find(program);
    const auto first_constant = static_cast<VariableId>(program.variables.size());
    bool computes_addresses = false;
    for_each_node(program, [&](NodeId id, const Node& node) {
      computes_addresses |= is_computed_address(program, node);
      if (const auto address = constant_address(program, node)) {
        constants.push_back({*address, Use::read});
        program.variables.push_back({node.type});
        program.nodes[id] = {Op::variable,
                             node.type,
                             {},
                             VariableRef{static_cast<VariableId>(program.variables.size() - 1)}};
      } else if (node.is_read_only_access()) {
        program.nodes[id].effects = effect::reads;
      }
    });
    const auto is_pointer = [&](const Parameter& parameter) {
      return program.variables[parameter.first].type->is_pointer();
    };
    for (Parameter& parameter : program.kernel().parameters) {
      if (parameter.is_view() || !is_pointer(parameter)) continue;
      has_pointer_parameters = true;
      parameter.rank = 0;
    }

    Pointers pointers(program);
    // A flag that the kernel writes is one between its own threads.
    std::erase_if(flags,
                  [&](const Poll& flag) { return pointers.is_written_through(flag.pointer); });
    polls = !flags.empty();
    // Whoever sets the flag may first write data, which the kernel reads after its wait.
    bool awaits_data = polls && acquires;
    for (const Poll& flag : flags) awaits_data |= flag.is_spin;
    const auto use_of = [&](VariableId pointer, bool may_be_written) {
      if (may_be_written && pointers.may_be_written(pointer)) return Use::write;
      bool is_polled = awaits_data;
      for (const Poll& flag : flags) is_polled |= pointers.may_point_into(flag.pointer, pointer);
      return is_polled ? Use::poll : Use::read;
    };
    for (const Parameter& each : program.kernel().parameters) {
      parameters.push_back(
          each.is_stored_to ? Use::write : use_of(each.first, !each.is_const && is_pointer(each)));
    }
    for (VariableId k = 0; k < constants.size(); ++k)
      constants[k].use = use_of(first_constant + k, true);
    writes_computed = computes_addresses && pointers.writes_unknown_memory();
    uses_computed = writes_computed || (computes_addresses && pointers.reads_unknown_memory());
  }

  std::vector<Use> parameters;      ///< The use of what each array or pointer points to.
  std::vector<Constant> constants;  ///< Captured pointers.
  bool has_pointer_parameters = false;
  bool uses_computed = false, writes_computed = false;  ///< See `is_computed_address`.
  bool polls = false;  ///< Whether it may wait for the host or for another stream.
};

}  // namespace kiln::detail
