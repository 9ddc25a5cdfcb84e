// From what a kernel does with memory to what the runtime must know of each launch.
#pragma once

#include <algorithm>
#include <cstring>
#include <string>
#include <vector>

#include <kiln/ast/analysis/memory_access.hpp>
#include <kiln/ast/analysis/pointers.hpp>
#include <kiln/backend/cuda/cuda_backend.hpp>
#include <kiln/core/abi/argument.hpp>
#include <kiln/runtime/memory/reach.hpp>
#include <kiln/runtime/stream/work.hpp>

namespace kiln::detail {

/// How a kernel uses the array of each parameter, for ordering its launches among streams.
class LaunchMemory {
 public:
  explicit LaunchMemory(const Program& program) {
    const MemoryAccess access(program);
    parameters_ = access.parameters;
    polls_ = access.polls;
    // Linked code may keep pointers of its own.
    is_opaque_ = access.has_pointer_parameters || access.uses_computed || program.links_code;
    for (const MemoryAccess::Constant& pointer : access.constants)
      is_opaque_ |= pointer.address != 0;
  }

  std::size_t most_arrays() const { return parameters_.size(); }

  /// The result refers to `room`, which holds `most_arrays()`.
  Work work(ArgumentList arguments, MemoryUse* room) const {
    MemoryUse* next = room;
    for (std::size_t k = 0; k < parameters_.size(); ++k) {
      if (arguments[k].memory != nullptr) *next++ = {arguments[k].memory, parameters_[k]};
    }
    return {.arrays = {room, next}, .is_opaque = is_opaque_, .polls = polls_};
  }

 private:
  std::vector<Use> parameters_;
  bool is_opaque_ = false, polls_ = false;
};

/// Refuses system-scope atomics on pinned memory, on a GPU that lacks native host atomics. Over
/// PCIe such an update is a read and then a write, which loses what the host did in between.
class SystemAtomics {
 public:
  SystemAtomics() = default;

  SystemAtomics(const Program& traced, Backend& backend) {
    NodeIds addresses;
    for_each_node(traced, [&](NodeId, const Node& node) {
      if (node.is_read_modify_write() && node.get<AtomicOptions>().scope == MemoryScope::system)
        addresses.push_back(node.operands[0]);
    });
    if (addresses.empty() || has_host_atomics(backend)) return;
    const Table is_source = find_pointer_sources(traced, addresses);
    const std::vector<Parameter>& parameters = traced.kernel().parameters;
    for (std::size_t k = 0; k < parameters.size(); ++k) {
      const VariableId first = parameters[k].first;
      if (is_source[vertex_of(traced, first)] != 0 && traced.variables[first].type->is_pointer())
        targets_.push_back({nullptr, k,
                            parameters[k].is_captured
                                ? "a captured array"
                                : concat({"argument ", parameters[k].argument + 1})});
    }
    for (NodeId id = 0; id < traced.nodes.size(); ++id) {
      const auto address = constant_address(traced, traced[id]);
      if (is_source[id] != 0 && address.value_or(0) != 0)
        targets_.push_back({std::bit_cast<const void*>(*address), 0, "a captured pointer"});
    }
  }

  bool is_empty() const { return targets_.empty(); }

  void check(ArgumentList arguments, const std::string& kernel, SourceLocation where) const {
    for (const Target& target : targets_) {
      const void* memory = target.captured;
      if (memory == nullptr) std::memcpy(&memory, arguments[target.parameter].bytes, sizeof memory);
      if (locate(memory).space != MemorySpace::pinned) continue;
      fail<LaunchError>(where,
                        {target.name, " of ", kernel,
                         " is in the host's memory, where this GPU cannot make an update with "
                         "MemoryScope::system atomic. Use Memory::managed, or atomic_load and "
                         "atomic_store, or MemoryScope::device if only this GPU updates it"});
    }
  }

 private:
  struct Target {
    const void* captured;  ///< Null for a parameter.
    std::size_t parameter;
    std::string name;
  };

  static bool has_host_atomics(Backend& backend) {
    const CudaBackend* gpu = CudaBackend::of(backend);
    if (gpu == nullptr) return true;
    return gpu_attribute(gpu->driver(), gpu->device(),
                         CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED) != 0;
  }

  std::vector<Target> targets_;
};

}  // namespace kiln::detail
