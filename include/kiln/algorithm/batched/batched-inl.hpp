#pragma once

#include <kiln/algorithm/batched/core_shapes.hpp>
#include <kiln/algorithm/expression/erased.hpp>
#include <kiln/algorithm/expression/separate_outputs.hpp>
#include <kiln/array/copy.hpp>
#include <kiln/core/small_buffer.hpp>

namespace kiln::detail {

KILN_API void match_shapes(const BatchLayout& layout, std::span<BatchOperand> operands,
                           std::size_t given, std::size_t outer) {
  CoreShapes cores(layout, operands);
  AnyView batch;
  batch.set_rank(outer);
  for (std::size_t k = 0; k < given; ++k) {
    const std::span<const Index> extents = operands[k].view.extents();
    broadcast_with(batch.extents(), extents.first(extents.size() - operands[k].rank), layout.where);
    cores.match(k, extents.last(operands[k].rank));
  }
  for (std::size_t k = 0; k < operands.size(); ++k) {
    AnyView& shape = operands[k].shape;
    shape.set_rank(outer + operands[k].rank);
    std::ranges::copy(batch.extents(), shape.extents().begin());
    cores.derive(k, shape.extents().subspan(outer));
  }
}

KILN_API void run_batch(ParallelLoop& loop, std::span<BatchOperand> operands, std::size_t outer,
                        SourceLocation where) {
  const auto make_copy = [&](BatchOperand& operand) {
    operand.copy = {operand.view.extents(), operand.view.element_size(), where};
    copy_on_device(operand.copy, operand.view, where);
  };
  const SmallBuffer<Argument> arguments(operands.size());
  // The inputs come first. One that an output may overwrite is read from a copy.
  for (std::size_t k = 0; k < operands.size(); ++k) {
    BatchOperand& operand = operands[k];
    AnyView& view = operand.view;
    if (!view.is_host_scalar()) {
      if (!operand.is_output) require_usable(view.provenance, where);
      const auto overwrites = [&](const BatchOperand& other) {
        return other.is_output && other.view.ref().bytes().meets(view.ref().bytes());
      };
      if (!operand.is_output && std::ranges::any_of(operands, overwrites)) {
        make_copy(operand);
        view = operand.copy;
      }
      view.broadcast_to(operand.shape.extents(), where);
    }
    arguments.data()[k] = view.argument();
    if (!operand.is_output) continue;
    require_distinct_elements(view.layout(), where);
    for (const BatchOperand& other : operands.first(k)) {
      if (other.is_output)
        require_separate_outputs(other.view.ref(), view.ref(), outer, "two outputs of map_batched",
                                 where);
    }
    // An output that the function may reach in another way is written to a copy first.
    if (view.size() == 0 || !captures_may_reach(loop, view.ref())) continue;
    require_usable(view.provenance, where);
    make_copy(operand);
    arguments.data()[k] = operand.copy.argument();
  }
  const Index count = element_count(operands.back().shape.extents().first(outer));
  run_loop(loop, {&count, 1}, arguments.data(), where);
  for (const BatchOperand& operand : operands) {
    if (operand.is_output && operand.copy.data() != nullptr)
      copy_on_device(operand.view, operand.copy, where);
  }
}

}  // namespace kiln::detail
