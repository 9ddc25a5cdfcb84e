// Disjoint sets of variables.
#pragma once

#include <kiln/ast/walk.hpp>

namespace kiln::detail {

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
