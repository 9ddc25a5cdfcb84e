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
  static constexpr int most_calls = 256;  ///< That are followed, since functions may recurse.

  struct Storage {
    std::uint32_t depth = 0;  ///< Of the block that made it, or `ended`.
    SourceLocation where{};
  };

  /// The function that is being walked.
  struct Frame {
    std::uint32_t depth = 1;  ///< Of its outermost block.
    StorageId given_back = forever;
  };

  StorageId shorter(StorageId a, StorageId b) const {
    return storage_[a].depth >= storage_[b].depth ? a : b;
  }

  void walk(const Block& block, std::uint32_t depth) {
    Table made;
    for (const Statement& statement : block) {
      where_ = statement.where;
      depth_ = depth;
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
        give_back(value);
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
      undo_changes(start);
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

  void undo_changes(std::size_t start) {
    for (; changes_.size() > start; changes_.pop_back())
      points_to_[changes_.back().first] = changes_.back().second;
  }

  void store(NodeId place, StorageId value) {
    const Node& whole = whole_of(program_, place);
    if (!whole.is(Code::variable)) return;
    const VariableId id = whole.variable();
    if (program_.variables[id].is_reference) give_back(value);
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
    return is_load || !holds_pointer(*node.type) ? forever : storage;
  }

  static bool holds_pointer(const Type& type) {
    if (type.is_array()) return holds_pointer(*type.element);
    return type.is_pointer() || std::ranges::any_of(type.fields, [](const Field& field) {
             return holds_pointer(*field.type);
           });
  }

  /// Walks the function again if it gets a pointer into an array that ends, to see what it gives
  /// back.
  StorageId follow_call(const Node& call) {
    std::vector<Change> parameters;
    Table results;
    bool may_dangle = false;
    for_each_argument(program_, call, [&](NodeId argument, VariableId parameter) {
      const StorageId storage = follow(argument);
      parameters.emplace_back(parameter, storage);
      may_dangle |= storage != forever;
      const Variable& variable = program_.variables[parameter];
      if (variable.is_reference && !variable.is_const && holds_pointer(*variable.type) &&
          program_[argument].is(Code::variable))
        results.push_back(program_[argument].variable());
    });
    if (!may_dangle || ++calls_ > most_calls) return forever;

    const std::size_t start = changes_.size();
    const SourceLocation where = where_;
    const std::uint32_t depth = depth_;
    const Frame caller = std::exchange(frame_, {depth + 1});
    for (const auto& [id, storage] : parameters) change(id, storage);
    walk(program_.functions[call.payload].body, depth + 1);
    undo_changes(start);
    const StorageId given = std::exchange(frame_, caller).given_back;
    where_ = where;
    depth_ = depth;
    for (const VariableId id : results) change(id, shorter(points_to_[id], given));
    return holds_pointer(*call.type) ? given : forever;
  }

  void require_alive(StorageId id) const {
    if (storage_[id].depth != ended) return;
    fail<TraceError>(where_, {"this uses the array that was made at ", storage_[id].where,
                              ", after the end of the branch or the trip of a loop that made it. "
                              "Make the array before that block"});
  }

  void give_back(StorageId id) {
    frame_.given_back = shorter(frame_.given_back, id);
    require_alive(id);
    if (storage_[id].depth < frame_.depth) return;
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
  Frame frame_;
  int calls_ = 0;
  std::uint32_t depth_ = 0;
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
