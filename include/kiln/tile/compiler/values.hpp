// The code that computes each tile, in any layout that is asked for.
#pragma once

#include <kiln/tile/compiler/fold.hpp>
#include <kiln/tile/compiler/loads_ahead.hpp>
#include <kiln/tile/compiler/pending_products.hpp>
#include <kiln/tile/compiler/prefetch.hpp>

namespace kiln::detail::untyped::tile_compiler {

class Values {
 public:
  Values(const Analysis& analysis, const Plan& plan, Block& block, Stages& stages,
         PendingProducts& pending, LoadsAhead& ahead)
      : analysis_(analysis),
        graph_(analysis.graph),
        plan_(plan),
        block_(block),
        stages_(stages),
        pending_(pending),
        ahead_(ahead),
        cloner_(Builder::current().program()) {}

  const RegisterLayout& layout_of(VariableId tile) const { return *plan_.layouts[tile]; }
  /// A tile that is copied to shared memory has no layout of its own.
  RegisterLayout own_or_plain(VariableId tile) const {
    const Access* load = analysis_.load_of(tile);
    return plan_.is_copied(tile)
               ? blocked_layout(graph_.shape(tile), plan_.threads, load->axis, load->width)
               : layout_of(tile);
  }
  const Registers& storage(VariableId tile) const { return stored_.at(tile); }

  /// Records any exchanges now, and the rest when an element is read.
  Reader read(VariableId tile, const RegisterLayout& layout) {
    const Flow& flow = graph_.flow(tile);
    if (plan_.is_copied(tile)) {
      stages_.prepare_to_read({tile});
      const SharedTile shared = stages_.find(tile);
      const Registers loaded = read_shared(shared, layout);
      if (loaded.has_whole_words(vector_of(shared, layout))) packed_.insert(loaded.array());
      return loaded.reader();
    }
    if (flow.is_inline && (flow.is_free || graph_.is_view(tile) || layout == layout_of(tile)))
      return expand(tile, layout);
    return exchange(block_, evaluate(tile), layout).reader();
  }

  /// The tile in its own layout. The result may be its storage.
  Registers evaluate(VariableId tile) {
    if (graph_.flow(tile).is_inline) return copy(tile, layout_of(tile));
    pending_.finish_sums(tile);
    return storage(tile);
  }

  Registers copy(VariableId tile, const RegisterLayout& layout) {
    return {graph_.element(tile), layout, read(tile, layout)};
  }

  /// For a tile that is not inline.
  void define(VariableId tile) { stored_.emplace(tile, compute(tile)); }

  void assign(VariableId target, VariableId source) {
    // The source may be a view of the target.
    const Registers value = copy(source, layout_of(target));
    pending_.finish_sums(target);
    storage(target).fill(value.reader());
  }

  /// For a reduction of all elements.
  Value total(StepId step) {
    const VariableId tile = graph_.operand(graph_.operation(step), 0);
    const RegisterLayout layout = own_or_plain(tile);
    const Reader source = read(tile, layout);
    Value result = fold(step).reduce(source, layout);
    finish_fold(step);
    return result;
  }

 private:
  /// Records a copy of the step's region, and returns what it yields.
  NodeId call_region(StepId step, const NodeIds& inputs) {
    const Builder builder = Builder::current();
    VariableId input = graph_.operation(step).get<RegionInputs>().first;
    for (const NodeId value : inputs) cloner_.replace_variable(input++, value);
    Region copy;
    cloner_.copy(graph_[step].statement.body, copy);
    const NodeId result = builder.program()[copy.back().value].operands[0];
    copy.pop_back();
    for (Statement& statement : copy) builder.trace().record(std::move(statement));
    builder.trace().reach(graph_[step].statement.where);
    return result;
  }

  /// For the next copy of the region: a narrow number that was loaded as part of a word is
  /// converted to `float` straight from the word.
  void widen_from_words(StepId step, const NodeIds& inputs) {
    const Program& program = analysis_.program;
    const VariableId first = graph_.operation(step).get<RegionInputs>().first;
    std::vector<std::pair<NodeId, NodeId>> widened;
    for_each_statement(graph_[step].statement.body, [&](const Statement& statement) {
      for_each_operand(program, statement, [&](NodeId id) {
        if (!program[id].is(Op::cast) || program.type(id) != types::f32) return;
        const Node& input = program[program[id].operands[0]];
        if (!input.is(Op::variable) || input.variable() - first >= inputs.size()) return;
        const Node place = program[inputs[input.variable() - first]];
        const Type& type = *place.type;
        const bool gains =
            type == types::bf16 || (type.size == 1 && (type.is_integer() || type.is_narrow_float));
        if (!gains || !place.is(Op::element) ||
            !packed_.contains(program[place.operands[0]].variable()))
          return;
        widened.emplace_back(
            id, node_of(apply(Op::widen, types::f32,
                              {FromNode{place.operands[0]}, as_int(FromNode{place.operands[1]})})));
      });
    });
    for (const auto& [old, replacement] : widened) cloner_.replace_node(old, replacement);
  }

  Reader expand(VariableId tile, const RegisterLayout& layout) {
    const StepId step = graph_.flow(tile).definition;
    const Node node = graph_.operation(step);
    if (node.is(Op::iota_tile))
      return [=](const Slot& slot) { return node_of(coordinate(layout, slot, 2)); };
    if (graph_.is_view(tile)) {
      const auto [source, order] = graph_.viewed(tile);
      const AxisOrder back = inverse(order);
      return [back, inner = read(source, layout.permuted(back))](const Slot& slot) {
        return inner({slot[back[0]], slot[back[1]], slot[back[2]]});
      };
    }
    std::vector<Reader> operands;
    for (std::size_t k = 0; k < node.operands.size(); ++k) {
      const VariableId operand = graph_.operand(node, k);
      operands.push_back(read(operand, layout.projected(graph_.shape(operand))));
    }
    return [this, step, operands](const Slot& slot) {
      NodeIds inputs;
      for (const Reader& operand : operands) inputs.push_back(operand(slot));
      widen_from_words(step, inputs);
      for (NodeId& input : inputs) input = Builder::current().snapshot(input);
      return call_region(step, inputs);
    };
  }

  Fold fold(StepId step) {
    const Node node = graph_.operation(step);
    block_.prepare(graph_[step].behaviour);
    const auto combine = [this, step](const Value& a, const Value& b) {
      const Builder builder = Builder::current();
      const NodeIds inputs{builder.snapshot(node_of(a)), builder.snapshot(node_of(b))};
      return value_of(builder.perform(call_region(step, inputs)));
    };
    return {block_, node.operands[1], graph_.commutes(node), combine};
  }

  /// The operation may have read memory after the fold's last barrier.
  void finish_fold(StepId step) { block_.prepare(graph_[step].behaviour); }

  Registers compute(VariableId tile) {
    const StepId step = graph_.flow(tile).definition;
    const Node node = graph_.operation(step);
    const RegisterLayout& layout = layout_of(tile);
    if (const Access* load = analysis_.load_of(tile)) {
      block_.prepare(graph_[step].behaviour);
      const RegisterLayout own = load->route(layout).first;
      const Registers loaded =
          plan_.loaded_ahead.contains(tile)
              ? ahead_.take(tile)
              : Window(*load, own,
                       {plan_.predicates, analysis_.is_repeatable(graph_[step].behaviour)})
                    .load();
      prefetch_for_successor(analysis_, plan_, step);
      if (own.threads > 1 && loaded.has_whole_words(load->vector_in(own)))
        packed_.insert(loaded.array());
      return exchange(block_, loaded, layout);
    }
    const Behaviour& behaviour = graph_[step].behaviour;
    if (node.is(Op::map_tile) && (behaviour.may_fail || behaviour.has_side_effects))
      return masked_map(tile);
    if (graph_.is_view(tile) || node.is(Op::map_tile) || node.is(Op::iota_tile))
      return {graph_.element(tile), layout, expand(tile, layout)};

    const VariableId operand = graph_.operand(node, 0);
    if (node.is(Op::reshape_tile)) {
      const auto renamed = plan_.suits_any_layout(graph_, operand)
                               ? layout.reshaped(graph_.shape(operand))
                               : std::nullopt;
      return exchange(block_, copy(operand, renamed.value_or(own_or_plain(operand))), layout);
    }
    const RegisterLayout given = own_or_plain(operand);
    const Reader source = read(operand, given);
    const int axes = graph_.folded_axes(node);
    const Registers folded =
        node.is(Op::scan_tile)
            ? fold(step).scan(source, given, static_cast<std::size_t>(log2_floor(axes)))
            : fold(step).reduce(source, given, layout.shape, axes);
    finish_fold(step);
    return exchange(block_, folded, layout);
  }

  /// Leaves out the padding. A function with side effects runs once for each element, and not for
  /// its copies.
  Registers masked_map(VariableId tile) {
    const Flow& flow = graph_.flow(tile);
    const Behaviour& behaviour = graph_[flow.definition].behaviour;
    const RegisterLayout& layout = layout_of(tile);
    const Reader source = expand(tile, layout);
    block_.prepare(behaviour);
    const Registers result(graph_.element(tile), layout);
    for_each_slot(layout, [&](const Slot& slot) {
      Conjunction runs = holds_element(layout, slot);
      if (behaviour.has_side_effects && !is_owner(layout).is_certain())
        runs &= is_owner(layout).value();
      if (!runs.is_certain()) result.set(slot, zero(graph_.element(tile)));
      runs.guard([&] { result.set(slot, value_of(source(slot))); });
    });
    const bool lacks_copies =
        behaviour.has_side_effects && layout.threads_along(no_axis) != 0 && !flow.readers.empty();
    return lacks_copies ? pass_through_shared(block_, result, layout) : result;
  }

  const Analysis& analysis_;
  const TileGraph& graph_;
  const Plan& plan_;
  Block& block_;
  Stages& stages_;
  PendingProducts& pending_;
  LoadsAhead& ahead_;
  Cloner cloner_;
  std::map<VariableId, Registers> stored_;
  std::set<VariableId> packed_;  ///< The arrays that have been loaded in whole words.
};

}  // namespace kiln::detail::untyped::tile_compiler
