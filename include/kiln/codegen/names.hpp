// The name of every variable and function of a program.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include <kiln/ast/walk.hpp>
#include <kiln/codegen/identifiers.hpp>
#include <kiln/codegen/spellings.hpp>

namespace kiln::detail {

class Names {
 public:
  /// With `for_debugger`, a kernel's view or a named span is one variable with fields.
  Names(const Program& program, bool for_debugger)
      : variables_(program.variables.size()), is_for_debugger_(for_debugger) {
    const bool has_names =
        std::any_of(program.variables.begin(), program.variables.end(),
                    [](const Variable& variable) { return !variable.name.empty(); });
    if (has_names) reserve_spellings(program);
    for (const Function& function : program.functions) {
      // The suffix keeps any name clear of CUDA's many functions and types.
      const bool is_kernel = functions_.empty();
      const char* kind = is_kernel ? "kernel" : "function";
      const std::string stem = function.name.empty() ? "" : identifier(function.name);
      const bool is_joined = stem.empty() || stem.ends_with('_');
      functions_.push_back(scope_.unique(concat({stem, is_joined ? "" : "_", kind})));
    }
    for (const Function& function : program.functions) {
      scope_.nest([&] {
        for (const Parameter& parameter : function.parameters) {
          name_parts(program, parameter, &function == &program.kernel() && for_debugger);
        }
        name_locals(program, function.body);
      });
    }
  }

  const std::string& variable(VariableId id) const { return variables_[id]; }
  const std::string& function(std::size_t index) const { return functions_[index]; }

  bool is_for_debugger() const { return is_for_debugger_; }

  /// The name of the view that the variable is a field of, or an empty text.
  std::string_view view_of(VariableId id) const {
    const std::size_t dot = variables_[id].find('.');
    return std::string_view(variables_[id]).substr(0, dot == std::string::npos ? 0 : dot);
  }

 private:
  void reserve_spellings(const Program& program) {
    for_each_node(program, [&](NodeId, const Node& node) {
      const std::string_view spelling = spelling_text(program, node);
      scope_.reserve_words(node.type->name);
      if (const std::size_t suffix = spelling.find("$f"); suffix != std::string_view::npos) {
        scope_.reserve_words(concat({spelling.substr(0, suffix), "f"}));
      }
      std::string code(spelling);
      for (std::size_t at = 0; (at = code.find('$', at)) != std::string::npos;)
        code.replace(at, 2, " ");
      scope_.reserve_words(code);
    });
  }

  /// Blocks that are side by side can use the same names, but an inner one hides none.
  void name_locals(const Program& program, const Region& block) {
    for (const Statement& statement : block) {
      const auto name_target = [&] {
        const VariableId id = program[statement.target].variable();
        const int rank = is_for_debugger_ ? program.variables[id].span_rank : not_a_view;
        if (variables_[id].empty()) name_parts(program, {id, rank}, true);
      };
      if (statement.kind == Statement::Kind::declare) name_target();
      scope_.nest([&] {
        if (statement.kind == Statement::Kind::for_loop) name_target();
        name_locals(program, statement.body);
      });
      scope_.nest([&] { name_locals(program, statement.otherwise); });
    }
  }

  std::string fresh(const Variable& variable) {
    if (!variable.name.empty()) return scope_.unique(identifier(variable.name));
    switch (variable.role) {
      case Role::parameter: return scope_.numbered("arg");
      case Role::counter: return scope_.numbered("i");
      case Role::shared_array:
      case Role::dynamic_array: return scope_.numbered("shared");
      case Role::constant_array:
      case Role::global_array: return scope_.numbered("table");
      case Role::local_array: return scope_.numbered("local");
      default: return scope_.numbered("v");
    }
  }

  void name_parts(const Program& program, const Parameter& parameter, bool is_struct) {
    const std::string name = fresh(program.variables[parameter.first]);
    is_struct &= parameter.is_view();
    variables_[parameter.first] = is_struct ? concat({name, ".data"}) : name;
    for (unsigned axis = 0; axis < parameter.axes(); ++axis) {
      const std::string extent = parameter.rank == 1 ? "_size" : concat({"_extent", axis});
      variables_[parameter.extent(axis)] =
          is_struct ? concat({name, ".shape[", axis, "]"}) : scope_.unique(concat({name, extent}));
      variables_[parameter.stride(axis)] = is_struct
                                               ? concat({name, ".strides[", axis, "]"})
                                               : scope_.unique(concat({name, "_stride", axis}));
    }
  }

  NameScope scope_;
  std::vector<std::string> variables_;
  std::vector<std::string> functions_;
  bool is_for_debugger_;
};

}  // namespace kiln::detail
