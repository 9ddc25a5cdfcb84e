// Checks that a tree keeps the rules that passes rely on. A failure is always a bug in kiln.
#pragma once

#include <string_view>

#include <kiln/ast/dump.hpp>
#include <kiln/core/error.hpp>

namespace kiln::detail {

/// Thrown only for a bug in kiln.
struct KILN_EXPORT InternalError : Error {
  using Error::Error;
};

[[noreturn]] inline void fail_internally(SourceLocation where, Pieces fault) {
  fail<InternalError>(where, {"internal error: ", concat(fault),
                              ". This is a bug in kiln, and not in your kernel. Please report it"});
}

class Verifier {
 public:
  /// `stage` names what made the tree as it is.
  Verifier(const Program& program, std::string_view stage)
      : program_(program),
        stage_(stage),
        is_visible_(program.variables.size()),
        is_declared_(program.variables.size()) {}

  void run() {
    for (const Function& function : program_.functions) {
      function_ = &function;
      for (const Parameter& parameter : function.parameters) {
        for (VariableId id = parameter.first; id < parameter.end(); ++id) open(id);
      }
      check(function.body, false);
      close(0);
    }
  }

 private:
  using Kind = Statement::Kind;

  void require(bool holds, const char* rule) const {
    if (!holds) report(rule);
  }

  [[noreturn, gnu::cold, gnu::noinline]] void report(const char* rule) const {
    std::string text;
    if (statement_ != nullptr) TreeDumper(program_, text).dump_head(*statement_);
    fail_internally(statement_ != nullptr ? statement_->where : function_->where,
                    {"after ", stage_, ", ", rule, " in `", text, "`"});
  }

  void open(VariableId id) {
    require(std::exchange(is_declared_[id], 1) == 0, "a variable is declared twice");
    is_visible_[id] = 1;
    visible_.push_back(id);
  }

  void close(std::size_t kept) {
    for (; visible_.size() > kept; visible_.pop_back()) is_visible_[visible_.back()] = 0;
  }

  void check(const Region& region, bool is_in_loop) {
    const std::size_t outer = visible_.size();
    for (const Statement& statement : region) {
      statement_ = &statement;
      for (const NodeId id : {statement.value, statement.stop, statement.step}) {
        if (id != no_node) check(id, true);
      }
      check_head(statement, is_in_loop);

      const std::size_t before = visible_.size();
      const RegionInputs own = variables_of_operation(statement);
      for (VariableId k = 0; k < own.count; ++k) open(own.first + k);
      if (statement.kind == Kind::for_loop) open(program_[statement.target].variable());
      require(statement.body.empty() || statement.kind == Kind::declare || statement.is_loop() ||
                  statement.kind == Kind::branch,
              "a plain statement has a region");
      check(statement.body, statement.is_loop() || (is_in_loop && statement.kind != Kind::declare));
      check(statement.otherwise, is_in_loop);
      close(before);
      if (statement.kind == Kind::declare) open(program_[statement.target].variable());
    }
    close(outer);
  }

  /// The variables that the region of a collective, or of an operation on tiles, starts with.
  RegionInputs variables_of_operation(const Statement& statement) const {
    if (statement.kind != Kind::declare || statement.body.empty()) return {};
    const Node& node = program_[statement.value];
    if (node.is(Category::collective)) return {node.get<Collective>().left, 3};
    require(std::holds_alternative<RegionInputs>(node.attribute), "a declaration has a region");
    return node.get<RegionInputs>();
  }

  void check_head(const Statement& statement, bool is_in_loop) {
    const auto has_value_of = [&](const Type& type) {
      return statement.value != no_node && program_.type(statement.value) == type;
    };
    if (statement.defines_target()) {
      require(program_[statement.target].is(Op::variable), "what is declared is no variable");
      const Variable& variable = program_.variables[program_[statement.target].variable()];
      require(statement.value == no_node || variable.is_array() || has_value_of(*variable.type),
              "a variable starts with another type");
    } else if (statement.changes_target()) {
      check(statement.target, false);
      require(has_value_of(program_.type(statement.target)), "the two sides differ in type");
      const Node& target = program_[statement.target];
      const bool is_wrapped = target.is(Category::inert);
      require(
          is_wrapped || is_in_memory(program_, statement.target) == (statement.kind == Kind::store),
          "`assign` and `store` are mixed up");
    } else if (statement.kind == Kind::branch) {
      require(has_value_of(types::boolean), "a condition is no bool");
    } else if (statement.kind == Kind::return_) {
      require(*function_->result == types::nothing || has_value_of(*function_->result),
              "a function returns another type");
    } else if (statement.is_jump()) {
      require(is_in_loop, "a jump is outside all loops");
    }
  }

  void check(NodeId id, bool is_read) {
    const Node& node = program_[id];
    const OpInfo& row = info(node.op);
    require(!is_read || !is_in_memory(program_, id), "memory is read without a load");
    require(node.type->id != 0, "a type is not interned");
    require(row.operands == OpInfo::any || std::cmp_equal(row.operands, node.operands.size()),
            "an operation has the wrong number of operands");
    require(node.effects == (node.effects | row.effects), "an operation lacks its effects");
    if (node.is(Op::variable)) {
      require(is_visible_[node.variable()] != 0, "a variable is used outside its scope");
      require(*node.type == *program_.variables[node.variable()].type,
              "a variable is used with another type");
    }
    require(!node.is(Op::load) || is_in_memory(program_, node.operands[0]),
            "a load is of no place in memory");

    Table is_operand_read(node.operands.size());
    if (node.is(Op::call)) check_call(node);
    for_each_read_operand(program_, node, [&](std::size_t k) { is_operand_read[k] = 1; });
    for (std::size_t k = 0; k < node.operands.size(); ++k) {
      require(node.operands[k] < id, "an operand comes after its user");
      check(node.operands[k], is_operand_read[k] != 0);
    }
    require(has_right_types(node), "an operation has the wrong types");
  }

  void check_call(const Node& call) const {
    const Function& callee = program_.functions[call.callee()];
    std::size_t count = 0;
    for (const Parameter& parameter : callee.parameters) count += parameter.end() - parameter.first;
    require(count == call.operands.size() && *call.type == *callee.result,
            "a call does not match its function");
    for_each_argument(program_, call, [&](NodeId argument, VariableId parameter) {
      require(program_.type(argument) == *program_.variables[parameter].type,
              "an argument has another type than its parameter");
    });
  }

  bool has_right_types(const Node& node) const {
    const Typing typing = info(node.op).typing;
    bool are_numbers = true, have_own_type = true;
    for (const NodeId operand : node.operands) {
      are_numbers &= program_.type(operand).is_arithmetic();
      have_own_type &= program_.type(operand) == *node.type;
    }
    if (typing == Typing::converting || typing == Typing::real) return have_own_type;
    if (typing == Typing::statement || typing == Typing::test)
      return *node.type == result_type(node.op, *node.type, *node.type);
    if (typing == Typing::free || !are_numbers) return true;
    const Type &first = program_.type(node.operands.front()),
               &last = program_.type(node.operands.back());
    return *node.type == result_type(node.op, first, last) &&
           (first == last || typing == Typing::promoting);
  }

  const Program& program_;
  std::string_view stage_;
  Table is_visible_, is_declared_;
  Table visible_;  ///< In the order of their declarations.
  const Function* function_ = nullptr;
  const Statement* statement_ = nullptr;
};

/// Throws an `InternalError` that names the stage, the rule and the statement.
inline void verify(const Program& program, std::string_view stage) {
  Verifier(program, stage).run();
}

}  // namespace kiln::detail
