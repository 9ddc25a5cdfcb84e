// Makes `select` evaluate only the arm that it chooses. C++ evaluates both arguments, so what they
// record, such as the loads of a `Vec` operator, stands before the `select`. This moves each such
// statement into the arm that alone uses its result, and makes a branch of that `select`.
//
// A statement moves only if it has no effects, nothing on the way changes what it reads, and the
// variables that it gives values have no name in the user's code by the time of the `select`.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include <kiln/ast/analysis/summaries.hpp>
#include <kiln/ast/walk.hpp>

namespace kiln::detail {

class ArmSinker {
 public:
  explicit ArmSinker(Program& program)
      : program_(program),
        uses_(count_uses(program)),
        first_arms_(program.nodes.size(), in_place),
        summaries_(summarise_functions(program)),
        facts_(program.variables.size()) {}

  void run() {
    for (Function& function : program_.functions) {
      find_declarations(function.body, 0);
      visit(function.body, 0);
    }
  }

 private:
  using Kind = Statement::Kind;
  using ArmId = std::uint32_t;
  /// Statements are visited from the last to the first, and each one is a tick.
  using Tick = std::uint32_t;

  static constexpr ArmId in_place = 0;  ///< The root of the tree of arms.
  static constexpr ArmId unused = no_node;

  struct Arm {
    ArmId parent = in_place;
    std::uint32_t depth = 0;
    NodeId select = no_node;
    std::size_t statement = 0;  ///< Its block's statement with the outermost `select`.
    Tick tick = 0;              ///< Of that statement.
    Region moved{};
  };

  struct Facts {
    std::uint32_t depth = no_node;  ///< Of the block that declares the variable.
    ArmId arm = unused;             ///< The innermost arm that holds all its later mentions.
    Tick stored_at = 0;             ///< The next statement that changes it.
  };

  /// What a statement reads and changes, as far as that decides where it can go.
  struct Survey {
    std::uint32_t depth;
    ArmId users = unused;  ///< Of the variables that it changes.
    ArmId limit = unused;  ///< Of the moved statements that change what it reads.
    NodeId released = 0;   ///< Of the last of those variables to lose its name.
    SourceLocation released_at{};
    Tick blocked_at = 0;
    bool may_fault = false;
  };

  bool has_effects(const Node& node) const {
    if (node.is(Op::call)) return summaries_[node.callee()].changes_state;
    // Any effects of an operation's region are those of its statements.
    if (node.is(Category::tile) || node.is(Op::yield))
      return node.is(Op::store_tile) || node.is(Op::add_tile);
    return node.has(effect::side_effects);
  }

  bool changes_anything(const Node& node) const { return has_effects(node) && changes_state(node); }

  void find_declarations(const Region& block, std::uint32_t depth) {
    for (const Statement& statement : block) {
      if (statement.kind == Kind::declare)
        facts_[program_[statement.target].variable()].depth = depth;
      find_declarations(statement.body, depth + 1);
      find_declarations(statement.otherwise, depth + 1);
    }
  }

  ArmId common(ArmId a, ArmId b) const {
    if (a == unused || b == unused) return std::min(a, b);
    while (a != b) {
      ArmId& deeper = arms_[a].depth > arms_[b].depth ? a : b;
      deeper = arms_[deeper].parent;
    }
    return a;
  }

  void visit(Region& block, std::uint32_t depth) {
    if (block.empty()) return;
    enclosing_.resize(depth + 1);
    Table destinations(block.size(), in_place), needs_branch(block.size());
    Tick nearest_select = 0;
    for (std::size_t k = block.size(); k-- > 0;) {
      Statement& statement = block[k];
      Survey survey{depth};
      const bool can_move = nearest_select != 0 && nearest_select >= written_at_;
      const ArmId arm = destinations[k] = can_move ? destination(statement, survey) : in_place;
      if (arm == unused) continue;
      if (arm != in_place && survey.may_fault) needs_branch[arms_[arm].statement] = 1;

      enclosing_[depth] = arm;
      visit(statement.otherwise, depth + 1);
      visit(statement.body, depth + 1);
      const std::size_t known_arms = arms_.size();
      arms_[in_place].statement = k;
      arms_[in_place].tick = ++now_;
      for (const NodeId* operand : operands_of(statement)) {
        if (*operand != no_node) note_mentions(*operand, arm, depth);
      }
      note_changes(statement);
      if (arms_.size() > known_arms) nearest_select = now_;
    }

    std::size_t k = 0;
    rebuild(block, [&](Statement& statement, Region& out) {
      const ArmId arm = destinations[k];
      if (needs_branch[k++] != 0) return emit(statement, out);
      if (arm == unused) return;
      const bool moves = arm != in_place && needs_branch[arms_[arm].statement] != 0;
      (moves ? arms_[arm].moved : out).push_back(std::move(statement));
    });
  }

  void note_mentions(NodeId id, ArmId arm, std::uint32_t depth) {
    const Node& node = program_[id];
    if (node.is(Op::variable)) {
      Facts& facts = facts_[node.variable()];
      facts.arm = common(facts.arm, facts.depth < depth ? enclosing_[facts.depth] : arm);
    }
    const bool has_arms = node.is(Op::select) && uses_[id] == 1;
    if (has_arms) {
      first_arms_[id] = static_cast<ArmId>(arms_.size());
      const Arm inner{arm, arms_[arm].depth + 1, id, arms_[arm].statement, arms_[arm].tick};
      arms_.insert(arms_.end(), 2, inner);
    }
    for (std::uint32_t k = 0; k < node.operands.size(); ++k)
      note_mentions(node.operands[k], has_arms && k > 0 ? first_arms_[id] + k - 1 : arm, depth);
  }

  void note_changes(const Statement& statement) {
    if (statement.kind == Kind::assign && is_in_memory(program_, statement.target)) {
      written_at_ = now_;
    } else if (statement.kind == Kind::assign) {
      facts_[whole_of(program_, statement.target).variable()].stored_at = now_;
    }
    if (statement.value == no_node) return;
    if (changes_anything(program_[statement.value])) written_at_ = now_;
  }

  /// Whether the statement sets the parameter of a helper that an arm calls. Such a parameter keeps
  /// its name until the C++ statement ends, so a trace can tell it from a local variable only by
  /// lines. It is written no earlier than the `select`, and released before the code moves on to a
  /// later line. The second test matters when the `select` is itself in a helper further up.
  static bool is_argument_in_arm(SourceLocation written, SourceLocation released,
                                 SourceLocation select) {
    if (written.file != select.file || written.line < select.line) return false;
    return written.line == select.line || released.file != written.file ||
           released.line <= written.line;
  }

  /// A call may raise an error, so it runs even if nothing needs its result. So may a region.
  bool can_drop(const Statement& statement) const {
    return statement.kind == Kind::declare && statement.body.empty() &&
           !value_is(program_, statement, Op::call);
  }

  /// The arm that the statement can move to, or `unused` if it can be dropped.
  ArmId destination(const Statement& statement, Survey& survey) const {
    const bool yields = statement.kind == Kind::evaluate && program_[statement.value].is(Op::yield);
    if (yields || !is_pure(statement, survey, false)) return in_place;
    if (survey.users == unused) return can_drop(statement) ? unused : in_place;
    ArmId arm = common(survey.users, survey.limit);
    while (
        arm != in_place && survey.released > arms_[arm].select &&
        !is_argument_in_arm(statement.where, survey.released_at, program_[arms_[arm].select].where))
      arm = arms_[arm].parent;
    return std::max(survey.blocked_at, written_at_) <= arms_[arm].tick ? arm : in_place;
  }

  bool is_pure(const Statement& statement, Survey& survey, bool is_in_loop) const {
    switch (statement.kind) {
      case Kind::store:
      case Kind::return_: return false;
      case Kind::break_loop:
      case Kind::continue_loop: return is_in_loop;
      case Kind::evaluate:
        if (program_[statement.value].is(Op::yield)) break;
        return is_precondition(program_[statement.value], survey);
      case Kind::declare:
      case Kind::assign: {
        const Node& whole = whole_of(program_, statement.target);
        if (!whole.is(Op::variable) || !may_change(whole.variable(), survey)) return false;
        break;
      }
      case Kind::loop:
      case Kind::for_loop: survey.may_fault = is_in_loop = true; break;
      case Kind::branch: break;
    }
    for (const NodeId operand : operands_of(statement)) {
      if (operand != no_node && !is_pure(operand, survey)) return false;
    }
    for (const Region* block : {&statement.body, &statement.otherwise}) {
      for (const Statement& inner : *block) {
        if (!is_pure(inner, survey, is_in_loop)) return false;
      }
    }
    return true;
  }

  /// The check of a `reshape` or the like goes wherever the span that it guards does.
  bool is_precondition(const Node& check, Survey& survey) const {
    const auto* const guarded = std::get_if<VariableRef>(&check.attribute);
    if (!check.is(Op::require) || guarded == nullptr) return false;
    survey.may_fault = true;
    for (const NodeId operand : check.operands) {
      if (!is_pure(operand, survey)) return false;
    }
    return may_change(guarded->id, survey);
  }

  bool may_change(VariableId id, Survey& survey) const {
    const Variable& variable = program_.variables[id];
    const Facts& facts = facts_[id];
    if (facts.depth == no_node || facts.depth < survey.depth || variable.is_array() ||
        !variable.name.empty() || variable.span_rank >= 0)
      return false;
    if (facts.depth > survey.depth) return true;
    survey.users = common(survey.users, facts.arm);
    if (variable.role != Role::temporary && variable.released > survey.released) {
      survey.released = variable.released;
      survey.released_at = variable.released_at;
    }
    return true;
  }

  bool is_pure(NodeId id, Survey& survey) const {
    const Node& node = program_[id];
    if (has_effects(node)) return false;
    survey.may_fault |=
        node.effects != 0 || node.is_subscript() ||
        (node.is(Category::division) && !program_[node.operands[1]].is(Op::constant));
    if (node.is(Op::variable) && facts_[node.variable()].stored_at != 0) {
      const Facts& facts = facts_[node.variable()];
      if (facts.depth == survey.depth && facts.arm != in_place) {
        survey.limit = common(survey.limit, facts.arm);
      } else {
        survey.blocked_at = std::max(survey.blocked_at, facts.stored_at);
      }
    }
    for (const NodeId operand : node.operands) {
      if (!is_pure(operand, survey)) return false;
    }
    return true;
  }

  /// Moves the statement to `out`, after the branches that its expressions need.
  void emit(Statement& statement, Region& out) {
    for (NodeId* operand : operands_of(statement)) {
      if (*operand != no_node) *operand = expand(*operand, statement.where, out);
    }
    out.push_back(std::move(statement));
  }

  NodeId expand(NodeId id, SourceLocation where, Region& out) {
    if (uses_[id] != 1) return id;
    Node node = program_[id];

    Region sides[2];
    for (std::uint32_t k = 0; k < node.operands.size(); ++k) {
      Region& block = is_lazy(node) && k > 0 ? sides[k - 1] : out;
      if (node.is(Op::select) && k > 0) {
        for (Statement& moved : arms_[first_arms_[id] + k - 1].moved) emit(moved, block);
      }
      node.operands[k] = expand(node.operands[k], where, block);
    }
    if (sides[0].empty() && sides[1].empty())
      return node.operands == program_[id].operands ? id : add_node(program_, std::move(node));

    if (!node.is(Op::select)) {
      const bool is_or = node.is(Op::logical_or);
      if (is_or) std::swap(sides[0], sides[1]);
      node.operands.insert(node.operands.begin() + (is_or ? 1 : 2),
                           make_constant(program_, types::boolean, is_or ? 1 : 0));
    }
    const NodeId result = make_variable(program_, {node.type, Role::temporary});
    for (const std::size_t k : {0U, 1U}) {
      sides[k].push_back(
          {.kind = Kind::assign, .target = result, .value = node.operands[k + 1], .where = where});
    }
    out.push_back({.kind = Kind::declare, .target = result, .where = where});
    out.push_back({.kind = Kind::branch,
                   .value = node.operands[0],
                   .where = where,
                   .body = std::move(sides[0]),
                   .otherwise = std::move(sides[1])});
    return result;
  }

  Program& program_;
  Table uses_;
  Table first_arms_;  ///< For each `select`. Its other arm is the next one.
  std::vector<FunctionSummary> summaries_;
  std::vector<Facts> facts_;
  std::vector<Arm> arms_{1};
  Table enclosing_;  ///< For each depth, where the statement that is being visited there goes.
  Tick now_ = 0;
  Tick written_at_ = 0;  ///< The next statement that changes memory, or has another effect.
};

inline void sink_into_arms(Program& program) {
  const auto selects = [](const Node& node) { return node.is(Op::select); };
  if (std::any_of(program.nodes.begin(), program.nodes.end(), selects)) ArmSinker(program).run();
}

}  // namespace kiln::detail
