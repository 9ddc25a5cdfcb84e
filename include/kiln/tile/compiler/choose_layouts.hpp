// Gives each tile a layout. Sums of products have theirs already. The largest tile that has none
// then gets the one that costs least, and passes it on to its neighbours that are no larger.
#pragma once

#include <functional>
#include <numeric>

#include <kiln/tile/compiler/plan.hpp>

namespace kiln::detail::untyped::tile_compiler {

class LayoutChooser {
 public:
  LayoutChooser(const Analysis& analysis, Plan& plan)
      : analysis_(analysis),
        graph_(analysis.graph),
        plan_(plan),
        layouts_(plan.layouts),
        edges_(layouts_.size()) {
    for (StepId step = 0; step < graph_.size(); ++step) {
      if (graph_.works_on_tiles(step)) add_edges(step);
    }
  }

  void run() {
    Table order = graph_.tiles(), seeds;
    std::erase_if(order, [&](VariableId tile) { return plan_.is_copied(tile); });
    std::ranges::copy_if(order, std::back_inserter(seeds),
                         [&](VariableId tile) { return layouts_[tile].has_value(); });
    spread(seeds);
    std::ranges::stable_sort(order, std::greater{},
                             [&](VariableId tile) { return elements_in(graph_.shape(tile)); });
    for (const VariableId tile : order) {
      if (layouts_[tile]) continue;
      layouts_[tile] = cheapest(tile);
      spread({tile});
    }
  }

 private:
  /// `to` needs no exchange if its layout is what `follow` makes of the other end's.
  struct Edge {
    VariableId to;
    std::function<std::optional<RegisterLayout>(const RegisterLayout&)> follow;
  };

  void link(VariableId from, VariableId to, decltype(Edge::follow) follow) {
    if (!plan_.suits_any_layout(graph_, from) && !plan_.suits_any_layout(graph_, to))
      edges_[from].push_back({to, std::move(follow)});
  }

  void link_by_broadcast(VariableId larger, VariableId smaller) {
    const auto onto = [](const TileShape& shape) {
      return [shape](const RegisterLayout& layout) { return layout.projected(shape); };
    };
    link(larger, smaller, onto(graph_.shape(smaller)));
    if (graph_.shape(larger) == graph_.shape(smaller))
      link(smaller, larger, onto(graph_.shape(larger)));
  }

  void add_edges(StepId step) {
    const Node node = graph_.operation(step);
    if (!node.type->is_tile()) return;
    const VariableId result = graph_.target(step);
    if (node.is(Op::variable)) return link_by_broadcast(result, node.variable());
    if (node.is(Op::reduce_tile) || node.is(Op::scan_tile))
      return link_by_broadcast(graph_.operand(node, 0), result);
    if (node.is(Op::map_tile)) {
      for (std::size_t k = 0; k < node.operands.size(); ++k)
        link_by_broadcast(result, graph_.operand(node, k));
    } else if (node.is(Op::permute_tile)) {
      const auto by = [](const AxisOrder& order) {
        return [order](const RegisterLayout& layout) { return layout.permuted(order); };
      };
      const auto [source, order] = graph_.viewed(result);
      link(source, result, by(order));
      link(result, source, by(inverse(order)));
    } else if (node.is(Op::reshape_tile)) {
      const auto into = [](const TileShape& shape) {
        return [shape](const RegisterLayout& layout) { return layout.reshaped(shape); };
      };
      const VariableId source = graph_.operand(node, 0);
      link(source, result, into(graph_.shape(result)));
      link(result, source, into(graph_.shape(source)));
    }
  }

  /// Passes the layouts of the `reached` tiles on to all connected tiles that have none, and
  /// returns both. Neighbours of the same size come before smaller ones.
  Table spread(Table reached) {
    const auto visit = [&](std::size_t k, bool only_as_large) {
      const VariableId from = reached[k];
      for (const Edge& edge : edges_[from]) {
        const bool is_smaller =
            elements_in(graph_.shape(edge.to)) < elements_in(graph_.shape(from));
        if (layouts_[edge.to] || (only_as_large && is_smaller)) continue;
        layouts_[edge.to] = edge.follow(*layouts_[from]);
        if (layouts_[edge.to]) reached.push_back(edge.to);
      }
    };
    for (std::size_t next = 0, alike = 0; next < reached.size(); ++next) {
      for (; alike < reached.size(); ++alike) visit(alike, true);
      visit(next, false);
    }
    return reached;
  }

  RegisterLayout cheapest(VariableId tile) {
    const TileShape& shape = graph_.shape(tile);
    if (plan_.threads == 1) return {shape};
    std::vector<RegisterLayout> tried;
    std::pair<double, RegisterLayout> best{HUGE_VAL, {}};
    for (std::size_t inner = 3; inner-- > 0;) {
      for (int width = 1; width <= std::min<int>(widest_vector, shape[inner]); width *= 2) {
        for (int bits = log2_floor(plan_.threads); bits >= 0; --bits) {
          const RegisterLayout layout = blocked_layout(shape, plan_.threads, inner, width, bits);
          if (std::ranges::count(tried, layout) != 0) continue;
          tried.push_back(layout);
          layouts_[tile] = layout;
          const Table reached = spread({tile});
          double cost = 0;
          for (const VariableId each : reached) cost += cost_of(each);
          for (const VariableId each : reached) layouts_[each].reset();
          if (cost < best.first) best = {cost, layout};
        }
      }
    }
    return best.second;
  }

  /// A loop is taken to make eight trips, and a branch to be taken in one trip of eight.
  double weight(StepId step) const {
    int power = 0;
    for (StepId outer = graph_[step].parent; outer != no_step; outer = graph_[outer].parent)
      power += graph_[outer].statement.is_loop() ? 3 : graph_[outer].depth > 0 ? -3 : 0;
    return std::exp2(std::min(power, 24));
  }

  /// The cost of a tile's present layout, in instructions of one thread, roughly.
  double cost_of(VariableId tile) const {
    const RegisterLayout& layout = *layouts_[tile];
    const Type& element = graph_.element(tile);
    const Flow& flow = graph_.flow(tile);
    int own = flow.is_inline && graph_.is_view(tile) ? 0 : 2 * layout.registers();
    if (const Access* load = analysis_.load_of(tile)) own += load->route(layout).second;
    // A map that may fail is likely to index memory, and to do so along the last axis.
    if (graph_[flow.definition].behaviour.may_fail && graph_.does(flow.definition, Op::map_tile))
      own += layout.registers() * 2 * layout.run(2);
    if (const auto staging = plan_.stagings.find(tile); staging != plan_.stagings.end())
      own += 4 * layout.registers() /
             std::min(layout.run(staging->second.is_transposed ? 1 : 2), widest(element));
    for (const Edge& edge : edges_[tile]) {
      const auto wanted = edge.follow(layout);
      if (layouts_[edge.to] && wanted && wanted != layouts_[edge.to])
        own += exchange_cost(*layouts_[edge.to], *wanted, element);
    }

    double cost = own * weight(flow.definition);
    for (const StepId reader : flow.readers) {
      if (const auto store = analysis_.accesses.find(reader); store != analysis_.accesses.end())
        cost += store->second.route(layout).second * weight(reader);
      if (graph_.folds(reader))
        cost += cost_of_fold(graph_.operation(reader), layout) * weight(reader);
    }
    return cost;
  }

  int cost_of_fold(const Node& fold, const RegisterLayout& layout) const {
    constexpr int shuffle = 3, barrier = 30;
    const int axes = graph_.folded_axes(fold);
    const bool is_in_order = fold.is(Op::scan_tile) || !graph_.commutes(fold);
    int values = layout.registers(), threads = 0;
    for (std::size_t axis = 0; axis < 3; ++axis) {
      if ((axes >> axis & 1) == 0) continue;
      values /= is_in_order && layout.spread(axis) != 0 ? layout.run(axis) : layout.registers(axis);
      threads |= layout.threads_along(axis);
    }
    const int warps = 1 << count_ones(threads / warp_size);
    return values * shuffle * count_ones(threads % warp_size) +
           (warps > 1 ? barrier + values * (warps + 4) : 0);
  }

  const Analysis& analysis_;
  const TileGraph& graph_;
  const Plan& plan_;
  std::vector<std::optional<RegisterLayout>>& layouts_;
  std::vector<std::vector<Edge>> edges_;
};

}  // namespace kiln::detail::untyped::tile_compiler
