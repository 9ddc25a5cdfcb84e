// Which GPUs can run a program.
#pragma once

#include <kiln/ast/walk.hpp>
#include <kiln/core/error.hpp>

namespace kiln::detail {

/// The suffix that some operation needs, as the `a` of sm_90a, or 0.
inline char needed_suffix(const Program& program) {
  char suffix = '\0';
  for_each_node(program, [&](NodeId, const Node& node) {
    if (info(node.op).arch.suffix != '\0') suffix = info(node.op).arch.suffix;
  });
  return suffix;
}

inline void require_architecture(std::string_view feature, Arch needed, Arch target,
                                 const std::string& kernel, SourceLocation where) {
  const bool is_only_one = needed.suffix != '\0';
  if (is_only_one ? target.sm == needed.sm : target.sm >= needed.sm) return;
  fail<CompileError>(where, {feature, " needs ", describe(needed), is_only_one ? "" : " or later",
                             ", but ", kernel, " is compiled for ", describe(target),
                             ". Choose between kernels by Device::current().arch()"});
}

/// Throws if `target` lacks something that the program uses.
inline void check_architecture(const Program& program, Arch target, const std::string& kernel) {
  // The most demanding operation is the one to name.
  const Node* newest = nullptr;
  for_each_node(program, [&](NodeId, const Node& node) {
    if (info(node.op).arch > (newest != nullptr ? info(newest->op).arch : Arch{})) newest = &node;
  });
  if (newest != nullptr)
    require_architecture(feature_of(newest->op), info(newest->op).arch, target, kernel,
                         newest->where);
  if (volume(program.cluster) == 1) return;
  require_architecture("the option .cluster", Arch{90}, target, kernel, program.kernel().where);
  if (has_effects(program, effect::cooperates)) {
    fail<CompileError>(program.kernel().where,
                       {kernel,
                        " has a .cluster and calls grid_sync, which cannot be combined. "
                        "Use cluster_sync, or split it into two kernels"});
  }
}

}  // namespace kiln::detail
