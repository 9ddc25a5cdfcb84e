// Refuses a span or a pointer that outlives its `local` or heap array.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include <kiln/ast/analysis/summaries.hpp>
#include <kiln/ast/walk.hpp>
#include <kiln/core/error.hpp>

namespace kiln::detail {

/// Runs through each function in order, and knows for each variable the shortest-lived array that
/// it may point into. A call is judged by the summaries of the callee's parameters.
class LifetimeChecker {
 public:
  explicit LifetimeChecker(const Program& program)
      : program_(program),
        points_to_(program.variables.size(), forever),
        summaries_(program.variables.size()) {}

  void run() {
    summarise_parameters();
    for (const Function& function : program_.functions) {
      walk(function.body, 1);
      undo_changes(0);
    }
  }

 private:
  using Kind = Statement::Kind;
  using StorageId = std::uint32_t;
  using Change = std::pair<VariableId, StorageId>;

  static constexpr StorageId forever = 0;
  /// What the parameter that is being summarised points into. It counts as ended, so that the walk
  /// stops at each place where a dangling argument would be an error.
  static constexpr StorageId callers_array = 1;
  static constexpr std::uint32_t ended = no_node;

  struct Storage {
    std::uint32_t depth = 0;  ///< Of the block that made it, or `ended`.
    SourceLocation where{};
  };

  /// What a function may do with the array that one of its parameters points into.
  struct Summary {
    bool is_accessed = false;
    bool escapes = false;  ///< A pointer into it is returned, or stored in a reference parameter.

    bool operator==(const Summary&) const = default;
  };

  /// Functions may recurse, so the callers of one whose summaries grow are summarised again.
  void summarise_parameters() {
    const auto count = static_cast<std::uint32_t>(program_.functions.size());
    const std::vector<FunctionSummary> calls = summarise_functions(program_);
    Table pending, is_pending(count, 1);
    for (std::uint32_t k = 1; k < count; ++k) pending.push_back(k);
    while (!pending.empty()) {
      const std::uint32_t function = pending.back();
      pending.pop_back();
      is_pending[function] = 0;
      if (!summarise(program_.functions[function])) continue;
      for (const std::uint32_t caller : calls[function].callers) {
        if (std::exchange(is_pending[caller], 1) == 0) pending.push_back(caller);
      }
    }
    summary_ = nullptr;
  }

  /// Walks the function for each parameter that holds a pointer. Returns whether a summary grew.
  bool summarise(const Function& function) {
    bool has_grown = false;
    for (const Parameter& parameter : function.parameters) {
      if (!holds_pointer(*program_.variables[parameter.first].type)) continue;
      summary_ = &summaries_[parameter.first];
      const Summary before = *summary_;
      change(parameter.first, callers_array);
      walk(function.body, 1);
      undo_changes(0);
      has_grown |= *summary_ != before;
    }
    return has_grown;
  }

  StorageId shorter(StorageId a, StorageId b) const {
    return storage_[a].depth >= storage_[b].depth ? a : b;
  }

  bool makes_array(const Statement& declaration) const {
    const Variable& variable = program_.variables[program_[declaration.target].variable()];
    return variable.role == Role::local_array || value_is(program_, declaration, Op::allocate);
  }

  void walk(const Region& block, std::uint32_t depth) {
    Table made;
    for (const Statement& statement : block) {
      where_ = statement.where;
      const StorageId value = statement.value == no_node ? forever : follow(statement.value);
      if (statement.kind == Kind::declare) {
        const VariableId id = program_[statement.target].variable();
        points_to_[id] = value;
        if (summary_ == nullptr && makes_array(statement)) {
          made.push_back(points_to_[id] = static_cast<StorageId>(storage_.size()));
          storage_.push_back({depth, statement.where});
        }
      } else if (statement.kind == Kind::assign) {
        follow(statement.target);
        store(statement.target, value, program_[statement.target].is(Op::variable));
      } else if (statement.kind == Kind::return_) {
        escape_to_caller(value);
      } else if (statement.kind == Kind::branch) {
        walk_branch(statement, depth + 1);
      }
      if (statement.kind != Kind::branch && !statement.body.empty())
        walk_loop(statement, depth + 1);
    }
    for (const StorageId id : made) storage_[id].depth = ended;
  }

  void walk_branch(const Statement& branch, std::uint32_t depth) {
    const std::size_t start = changes_.size();
    std::vector<Change> outcomes;
    for (const Region* arm : {&branch.body, &branch.otherwise}) {
      walk(*arm, depth);
      const bool goes_on = arm->empty() || arm->back().kind != Kind::return_;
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

  void store(NodeId place, StorageId value, bool replaces_all) {
    const Node& whole = whole_of(program_, place);
    if (!whole.is(Op::variable)) return;
    const VariableId id = whole.variable();
    if (program_.variables[id].is_reference) escape_to_caller(value);
    change(id, replaces_all ? value : shorter(points_to_[id], value));
  }

  /// Checks each use of memory in an expression, and returns what its value may point into.
  StorageId follow(NodeId id) {
    const Node& node = program_[id];
    if (node.is(Op::variable)) return points_to_[node.variable()];
    if (node.is(Op::call)) return follow_call(node);
    const bool is_load = node.is(Op::element) && !is_part(program_, node);
    StorageId storage = forever;
    for (const NodeId operand : node.operands) storage = shorter(storage, follow(operand));
    if (is_load || node.is_access() || node.has(effect::side_effects)) note_access(storage);
    if (node.is(Op::address)) {
      const Node& whole = whole_of(program_, node.operands[0]);
      return whole.is(Op::element) ? follow(whole.operands[0]) : forever;
    }
    return is_load || !holds_pointer(*node.type) ? forever : storage;
  }

  static bool holds_pointer(const Type& type) {
    if (type.is_array()) return holds_pointer(*type.element);
    return type.is_pointer() || std::ranges::any_of(type.fields, [](const Field& field) {
             return holds_pointer(*field.type);
           });
  }

  /// What escapes from the callee may come out as its result, or through any reference it changes.
  StorageId follow_call(const Node& call) {
    StorageId escaped = forever;
    NodeIds outputs;
    for_each_argument(program_, call, [&](NodeId argument, VariableId parameter) {
      const StorageId storage = follow(argument);
      if (summaries_[parameter].is_accessed) note_access(storage);
      if (summaries_[parameter].escapes) escaped = shorter(escaped, storage);
      const Variable& variable = program_.variables[parameter];
      if (variable.is_reference && !variable.is_const && holds_pointer(*variable.type))
        outputs.push_back(argument);
    });
    for (const NodeId place : outputs) store(place, escaped, false);
    return holds_pointer(*call.type) ? escaped : forever;
  }

  void note_access(StorageId id) {
    if (id == callers_array) {
      summary_->is_accessed = true;
    } else {
      require_alive(id);
    }
  }

  void require_alive(StorageId id) const {
    if (storage_[id].depth != ended) return;
    fail<TraceError>(where_, {"this uses the array that was made at ", storage_[id].where,
                              ", after the end of the branch or the trip of a loop that made it. "
                              "Make the array before that block"});
  }

  void escape_to_caller(StorageId id) {
    if (id == callers_array) summary_->escapes = true;
    if (id == callers_array || id == forever) return;
    require_alive(id);
    fail<TraceError>(where_, {"this gives the caller a span or a pointer into the array that was "
                              "made at ",
                              storage_[id].where,
                              ", which ends with the device function. Make the array in the "
                              "caller and pass it in, or return a Var<std::array>"});
  }

  const Program& program_;
  Table points_to_;
  std::vector<Storage> storage_{{}, {ended}};  ///< Starts with `forever` and `callers_array`.
  std::vector<Change> changes_;     ///< With the old values, so that a branch's arm can be undone.
  std::vector<Summary> summaries_;  ///< For each variable that is a parameter.
  Summary* summary_ = nullptr;  ///< The one being made. The function's own arrays are ignored then.
  SourceLocation where_{};
};

/// Needs the references among the parameters marked.
inline void check_lifetimes(const Program& program) {
  const auto is_local = [](const Variable& each) { return each.role == Role::local_array; };
  const auto allocates = [](const Node& node) { return node.is(Op::allocate); };
  if (std::any_of(program.variables.begin(), program.variables.end(), is_local) ||
      std::any_of(program.nodes.begin(), program.nodes.end(), allocates))
    LifetimeChecker(program).run();
}

}  // namespace kiln::detail
