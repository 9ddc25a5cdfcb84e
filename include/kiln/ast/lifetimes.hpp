// Refuses a span or a pointer that outlives the `local` or heap array that it points into.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include <kiln/ast/walk.hpp>
#include <kiln/core/error.hpp>

namespace kiln::detail {

/// Runs through each function in order, and knows for each variable the shortest-lived array that
/// it may point into.
class LifetimeChecker {
 public:
  explicit LifetimeChecker(const Program& program)
      : program_(program), points_to_(program.variables.size(), forever) {}

  void run() {
    for (const Function& function : program_.functions) walk(function.body, 1);
  }

 private:
  using Kind = Statement::Kind;
  using StorageId = std::uint32_t;
  using Change = std::pair<VariableId, StorageId>;

  static constexpr StorageId forever = 0;
  static constexpr std::uint32_t ended = no_node;

  struct Storage {
    std::uint32_t depth = 0;  ///< Of the block that made it, or `ended`.
    SourceLocation where{};
  };

  StorageId shorter(StorageId a, StorageId b) const {
    return storage_[a].depth >= storage_[b].depth ? a : b;
  }

  void walk(const Block& block, std::uint32_t depth) {
    Table made;
    for (const Statement& statement : block) {
      where_ = statement.where;
      const StorageId value = statement.value == no_node ? forever : follow(statement.value);
      if (statement.kind == Kind::declare) {
        const VariableId id = program_[statement.target].variable();
        points_to_[id] = value;
        if (program_.variables[id].role == Variable::Role::local_array ||
            (statement.value != no_node && program_[statement.value].is(Code::allocate))) {
          made.push_back(points_to_[id] = static_cast<StorageId>(storage_.size()));
          storage_.push_back({depth, statement.where});
        }
      } else if (statement.kind == Kind::assign) {
        follow(statement.target);
        store(statement.target, value);
      } else if (statement.kind == Kind::leave) {
        refuse_return(value);
      } else if (statement.kind == Kind::branch) {
        walk_branch(statement, depth + 1);
      } else if (statement.kind == Kind::loop || statement.kind == Kind::count) {
        walk_loop(statement, depth + 1);
      }
    }
    for (const StorageId id : made) storage_[id].depth = ended;
  }

  void walk_branch(const Statement& branch, std::uint32_t depth) {
    const std::size_t start = changes_.size();
    std::vector<Change> outcomes;
    for (const Block* arm : {&branch.body, &branch.otherwise}) {
      walk(*arm, depth);
      const bool goes_on = arm->empty() || arm->back().kind != Kind::leave;
      for (std::size_t k = start; goes_on && k < changes_.size(); ++k)
        outcomes.emplace_back(changes_[k].first, points_to_[changes_[k].first]);
      for (; changes_.size() > start; changes_.pop_back())
        points_to_[changes_.back().first] = changes_.back().second;
    }
    for (const auto& [id, storage] : outcomes) change(id, shorter(points_to_[id], storage));
  }

  /// If a trip leaves a variable dangling, the next one may use it.
  void walk_loop(const Statement& loop, std::uint32_t depth) {
    const std::size_t start = changes_.size();
    walk(loop.body, depth);
    for (std::size_t k = start; k < changes_.size(); ++k) {
      if (storage_[points_to_[changes_[k].first]].depth == ended) return walk(loop.body, depth);
    }
  }

  void change(VariableId id, StorageId storage) {
    if (points_to_[id] != storage)
      changes_.emplace_back(id, std::exchange(points_to_[id], storage));
  }

  void store(NodeId place, StorageId value) {
    const Node& whole = whole_of(program_, place);
    if (!whole.is(Code::variable)) return;
    const VariableId id = whole.variable();
    if (program_.variables[id].is_reference) refuse_return(value);
    change(id, program_[place].is(Code::variable) ? value : shorter(points_to_[id], value));
  }

  /// Checks each use of memory in an expression, and returns what its value may point into.
  StorageId follow(NodeId id) {
    const Node& node = program_[id];
    if (node.is(Code::variable)) return points_to_[node.variable()];
    if (node.is(Code::call)) return follow_call(node);
    const bool is_load = node.is(Code::element) && !is_part(program_, node);
    StorageId storage = forever;
    for (const NodeId operand : node.operands) storage = shorter(storage, follow(operand));
    if (is_load || node.is(Code::access) || (node.operation->effects & effect::stays) != 0)
      require_alive(storage);
    if (node.is(Code::address)) {
      const Node& whole = whole_of(program_, node.operands[0]);
      return whole.is(Code::element) ? follow(whole.operands[0]) : forever;
    }
    return is_load || node.type->is_scalar() ? forever : storage;
  }

  /// A pointer that a function gives back lives at least as long as one that it was given.
  StorageId follow_call(const Node& call) {
    StorageId longest = ended;
    NodeIds results;
    for_each_argument(program_, call, [&](NodeId argument, VariableId parameter) {
      const StorageId storage = follow(argument);
      if (!program_.type(argument).is_pointer()) return;
      const Variable& variable = program_.variables[parameter];
      if (variable.is_reference && !variable.is_const) return results.push_back(argument);
      require_alive(storage);
      if (longest == ended || shorter(longest, storage) == longest) longest = storage;
    });
    if (longest == ended) longest = forever;
    for (const NodeId result : results) {
      if (program_[result].is(Code::variable)) change(program_[result].variable(), longest);
    }
    return call.type->is_pointer() ? longest : forever;
  }

  void require_alive(StorageId id) const {
    if (storage_[id].depth != ended) return;
    fail<TraceError>(where_, {"this uses the array that was made at ", storage_[id].where,
                              ", after the end of the branch or the trip of a loop that made it. "
                              "Make the array before that block"});
  }

  void refuse_return(StorageId id) const {
    if (id == forever) return;
    fail<TraceError>(where_, {"this gives the caller a span or a pointer into the array that was "
                              "made at ",
                              storage_[id].where,
                              ", which ends with the device function. Make the array in the "
                              "caller and pass it in, or return a Var<std::array>"});
  }

  const Program& program_;
  Table points_to_;
  std::vector<Storage> storage_{1};
  std::vector<Change> changes_;  ///< With the old values, so that a branch's arm can be undone.
  SourceLocation where_{};
};

/// Needs the references among the parameters marked.
inline void check_lifetimes(const Program& program) {
  const auto is_local = [](const Variable& each) {
    return each.role == Variable::Role::local_array;
  };
  const auto allocates = [](const Node& node) { return node.is(Code::allocate); };
  if (std::any_of(program.variables.begin(), program.variables.end(), is_local) ||
      std::any_of(program.nodes.begin(), program.nodes.end(), allocates))
    LifetimeChecker(program).run();
}

}  // namespace kiln::detail
