// Spreads a fact along the edges of a graph, in linear time. Sweeps that repeat until nothing
// changes would take one round for each link of a long chain.
#pragma once

#include <utility>

#include <kiln/ast/walk.hpp>

namespace kiln::detail {

class FactGraph {
 public:
  /// The vertices are the numbers below `count`.
  explicit FactGraph(std::size_t count) : last_edge_(count, no_node) {}

  /// The fact holds for this vertex.
  void start(std::uint32_t vertex) { pending_.push_back(vertex); }

  /// If it holds for `from`, then it holds for `to`.
  void link(std::uint32_t from, std::uint32_t to) {
    earlier_edge_.push_back(
        std::exchange(last_edge_[from], static_cast<std::uint32_t>(ends_.size())));
    ends_.push_back(to);
  }

  /// For each vertex, whether it holds.
  Table spread() {
    Table holds(last_edge_.size());
    while (!pending_.empty()) {
      const std::uint32_t vertex = pending_.back();
      pending_.pop_back();
      if (std::exchange(holds[vertex], 1) != 0) continue;
      for (std::uint32_t edge = last_edge_[vertex]; edge != no_node; edge = earlier_edge_[edge])
        pending_.push_back(ends_[edge]);
    }
    return holds;
  }

 private:
  Table last_edge_, earlier_edge_, ends_;  ///< The edges of each vertex form a linked list.
  Table pending_;
};

/// In a graph over a program's nodes and then its variables, the vertex of a variable.
inline std::uint32_t vertex_of(const Program& program, VariableId variable) {
  return static_cast<std::uint32_t>(program.nodes.size()) + variable;
}

/// Disjoint sets of variables.
class Partition {
 public:
  explicit Partition(std::size_t count) : parent_(count) {
    for (VariableId id = 0; id < count; ++id) parent_[id] = id;
  }

  VariableId leader(VariableId id) {
    while (parent_[id] != id) id = parent_[id] = parent_[parent_[id]];
    return id;
  }

  void join(VariableId a, VariableId b) {
    const VariableId leader_of_a = leader(a);
    parent_[leader_of_a] = leader(b);
  }

 private:
  Table parent_;
};

}  // namespace kiln::detail
