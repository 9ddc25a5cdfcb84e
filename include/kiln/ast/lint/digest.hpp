// A number that stands for what a recorded program does. Unlike a `Fingerprint`, it does not depend
// on how variables are numbered, or on declarations that nothing uses.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include <kiln/ast/captures/stale_reads.hpp>
#include <kiln/ast/lint/probe.hpp>
#include <kiln/core/cache.hpp>

namespace kiln::detail {

class Digester {
 public:
  /// `captures` tells apart the arrays that the program's last parameters stand for.
  Digester(const Program& program, std::span<const Index> captures)
      : program_(program), values_(program.variables.size()), functions_(program.functions.size()) {
    for (const Function& function : program.functions) {
      const Index* capture = captures.data();
      for (std::size_t k = 0; k < function.parameters.size(); ++k) {
        const Parameter& parameter = function.parameters[k];
        const std::size_t name = parameter.is_captured ? hash_parts(*capture++) : k;
        for (VariableId id = parameter.first; id < parameter.end(); ++id)
          values_[id] = mix(name, id - parameter.first);
      }
    }
  }

  /// The kernel's digest, without the blocks that are probed.
  std::size_t of_kernel() { return of_function(0); }

  /// Whether a probed block that ran twice recorded the same both times.
  bool runs_agree() {
    bool result = true;
    for_each_statement(program_, [&](const Statement& loop) {
      const auto marks = [&](const Statement& each) { return is_probe_marker(program_, each); };
      const auto first = std::ranges::find_if(loop.body, marks);
      if (first == loop.body.end()) return;
      const auto second = std::find_if(first + 1, loop.body.end(), marks);
      if (second != loop.body.end())
        result &= of_run({first + 1, second}) == of_run({second + 1, loop.body.end()});
    });
    return result;
  }

 private:
  template <class... Parts>
  static std::size_t mix(Parts... parts) {
    const std::size_t hash = hash_parts(1, parts...);
    return hash ^ hash >> 32;
  }

  /// Both runs can use the same outer variables, so each of those is known by its number.
  std::size_t of_run(std::span<const Statement> statements) {
    for (VariableId id = 0; id < values_.size(); ++id)
      values_[id] = program_.variables[id].role == Role::operand ? 0 : mix(id);
    follows_calls_ = false;
    return of(statements);
  }

  std::size_t of_function(std::uint32_t number) {
    const Function& function = program_.functions[number];
    if (!functions_[number] || !follows_calls_) {
      functions_[number] = mix(function.where.file, function.where.line);  // For a recursive call.
      if (follows_calls_) functions_[number] = of(function.body);
    }
    return *functions_[number];
  }

  std::size_t of(std::span<const Statement> statements) {
    if (std::ranges::any_of(statements,
                            [&](const Statement& each) { return is_probe_marker(program_, each); }))
      return 0;
    std::size_t hash = 0;
    for (const Statement& statement : statements) {
      if (is_unchanged_mark(program_, statement)) continue;
      const std::size_t value =
          mix(statement.kind, of(statement.value), of(statement.stop), of(statement.step));
      const bool declares = statement.kind == Statement::Kind::declare;
      if (statement.defines_target()) {
        const VariableId id = program_[statement.target].variable();
        values_[id] = mix(value, program_.variables[id].count);
      }
      if (declares &&
          (statement.value == no_node || !program_[statement.value].has(effect::side_effects)))
        continue;
      hash = mix(hash, value, of(statement.target));
      hash = mix(hash, of(statement.body));
      hash = mix(hash, of(statement.otherwise));
      if (statement.kind != Statement::Kind::assign) continue;
      const Node& whole = whole_of(program_, statement.target);
      if (whole.is(Op::variable)) values_[whole.variable()] = mix(values_[whole.variable()], value);
    }
    return hash;
  }

  std::size_t of(NodeId id) {
    if (id == no_node) return 0;
    const Node& node = program_[id];
    const bool has_site = node.is(Category::requirement) || node.is(Op::check);
    std::size_t hash = mix(node.op, node.type->id, has_site ? 0 : of(node.attribute));
    for (const NodeId& operand : node.operands) {
      hash = mix(hash, has_site && &operand == &node.operands[1]
                           ? hash_key(program_.sites[program_[operand].bits()].message)
                           : of(operand));
    }
    return hash;
  }

  std::size_t of(const Attribute& attribute) {
    if (const auto* constant = std::get_if<Bits>(&attribute)) return constant->value;
    if (const auto* variable = std::get_if<VariableRef>(&attribute)) return values_[variable->id];
    if (const auto* callee = std::get_if<Callee>(&attribute)) return of_function(callee->function);
    if (const auto* member = std::get_if<FieldIndex>(&attribute)) return member->field;
    if (const auto* axis = std::get_if<Axis>(&attribute)) return mix(axis->number);
    if (const auto* code = std::get_if<InlineCodeRef>(&attribute))
      return hash_key(program_.inline_code[code->index].spelling);
    return 0;
  }

  const Program& program_;
  std::vector<std::size_t> values_;  ///< For each variable, all that has gone into it so far.
  std::vector<std::optional<std::size_t>> functions_;
  bool follows_calls_ = true;
};

}  // namespace kiln::detail
