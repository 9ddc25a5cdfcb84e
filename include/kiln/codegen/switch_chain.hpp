// Recognises a chain of branches that compare one variable with constants.
#pragma once

#include <set>
#include <vector>

#include <kiln/ast/tree.hpp>

namespace kiln::detail {

class SwitchChain {
 public:
  struct Case {
    NodeIds labels;  ///< None for the default.
    const Region* body;
  };

  SwitchChain(const Program& program, const Statement& first) : program_(program) {
    const Region* rest = nullptr;
    for (const Statement* branch = &first;
         branch != nullptr && branch->kind == Statement::Kind::branch;) {
      Case next{{}, &branch->body};
      if (!gather(branch->value, next.labels)) break;
      cases.push_back(std::move(next));
      rest = &branch->otherwise;
      branch = rest->size() == 1 ? rest->data() : nullptr;
    }
    if (rest != nullptr && !rest->empty()) cases.push_back({{}, rest});
  }

  /// NVRTC's time grows with the square of a long run of `||`.
  bool is_worth_a_switch() const { return cases.size() > (seen_.size() > 16 ? 0U : 3U); }

  NodeId subject = no_node;
  std::vector<Case> cases;

 private:
  bool gather(NodeId condition, NodeIds& labels) {
    const Node& test = program_[condition];
    if (test.is(Op::logical_or))
      return gather(test.operands[0], labels) && gather(test.operands[1], labels);
    if (!test.is(Op::equal)) return false;
    const Node& label = program_[test.operands[1]];
    if (!label.is(Op::constant) || !label.type->is_integer()) return false;
    if (subject == no_node) subject = test.operands[0];
    labels.push_back(test.operands[1]);
    return is_same_variable(subject, test.operands[0]) && seen_.insert(label.bits()).second;
  }

  /// Whether both nodes name one variable, or make the same conversion of it.
  bool is_same_variable(NodeId first, NodeId second) const {
    const Node &a = program_[first], &b = program_[second];
    if (a.op != b.op || *a.type != *b.type || !a.type->is_integer()) return false;
    if (a.is(Op::cast)) return is_same_variable(a.operands[0], b.operands[0]);
    return a.is(Op::variable) && a.variable() == b.variable();
  }

  const Program& program_;
  std::set<std::uint64_t> seen_;
};

}  // namespace kiln::detail
