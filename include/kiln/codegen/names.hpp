// Identifiers for the printed source. Users' names are kept as far as C++ allows.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <kiln/ast/walk.hpp>
#include <kiln/core/string_map.hpp>
#include <kiln/core/text.hpp>

namespace kiln::detail {

constexpr bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
constexpr bool is_lower(char letter) { return letter >= 'a' && letter <= 'z'; }
constexpr bool is_upper(char letter) { return letter >= 'A' && letter <= 'Z'; }
constexpr bool is_word(char letter) {
  return is_digit(letter) || is_lower(letter) || is_upper(letter) || letter == '_';
}

/// Whether a compiler, or the prelude, may have its own meaning for `name`.
inline bool is_reserved(std::string_view name) {
  // clang-format off
  constexpr std::string_view words =
      " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t"
      " char16_t char32_t class co_await co_return co_yield compl concept const const_cast"
      " consteval constexpr constinit continue decltype default delete do double dynamic_cast else"
      " enum explicit export extern false float for friend goto if inline int long mutable"
      " namespace new noexcept not not_eq nullptr operator or or_eq private protected public"
      " register reinterpret_cast requires restrict return short signed sizeof static"
      " static_assert static_cast struct switch template this thread_local throw true try typedef"
      " typeid typename typeof union unsigned using virtual void volatile wchar_t while xor xor_eq"
      " linux unix threadIdx blockIdx blockDim gridDim warpSize ";
  // clang-format on
  const bool looks_like_macro = name.size() > 3 && std::none_of(name.begin(), name.end(), is_lower);
  return looks_like_macro || name.starts_with("kiln_") || name.starts_with("cuda") ||
         words.find(concat({" ", name, " "})) != std::string_view::npos;
}

/// The closest thing to `text` that is a safe identifier.
inline std::string identifier(std::string_view text) {
  std::string name;
  for (const char letter : text) {
    const bool separates = !is_word(letter) || letter == '_';
    if (!separates) name += letter;
    if (separates && !name.empty() && name.back() != '_') name += '_';
  }
  if (name.empty() || is_digit(name.front()) || is_reserved(name)) name.insert(0, "my_");
  return name;
}

/// Hands out names that differ from all that are in use.
class NameScope {
 public:
  /// Keeps every identifier in `code` from being hidden by a variable.
  void reserve_words(std::string_view code) {
    for (auto first = code.begin(); first != code.end();) {
      const auto last = std::find_if_not(first, code.end(), is_word);
      if (last != first) is_taken_[{first, last}] = 1;
      first = std::find_if(last, code.end(), is_word);
    }
  }

  std::string unique(const std::string& wanted) {
    std::string name = wanted;
    while (std::exchange(is_taken_[name], 1) != 0) {
      name = concat({wanted, wanted.ends_with('_') ? "" : "_", ++repeats_[wanted] + 1});
    }
    handed_out_.push_back(name);
    return name;
  }

  /// `prefix` and the next number.
  std::string numbered(std::string_view prefix) {
    return unique(concat({prefix, numbers_[prefix]++}));
  }

  /// Names that are handed out during `inside` are free again afterwards.
  void nest(Callback<void()> inside) {
    const std::size_t outer = handed_out_.size();
    inside();
    for (; handed_out_.size() > outer; handed_out_.pop_back()) is_taken_[handed_out_.back()] = 0;
  }

 private:
  StringMap<int> is_taken_, repeats_, numbers_;
  std::vector<std::string> handed_out_;
};

/// The name of every variable and function of a program.
class Names {
 public:
  /// With `views_as_structs`, the parts of a kernel's view or a named span are fields of one
  /// variable.
  Names(const Program& program, bool views_as_structs)
      : variables_(program.variables.size()), views_as_structs_(views_as_structs) {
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
          name_parameter(program, parameter, &function == &program.kernel() && views_as_structs);
        }
        name_locals(program, function.body);
      });
    }
  }

  const std::string& variable(VariableId id) const { return variables_[id]; }
  const std::string& function(std::size_t index) const { return functions_[index]; }

  bool is_for_debugger() const { return views_as_structs_; }

  /// The view that the variable is a field of, or nothing.
  std::string_view view_of(VariableId id) const {
    const std::size_t dot = variables_[id].find('.');
    return std::string_view(variables_[id]).substr(0, dot == std::string::npos ? 0 : dot);
  }

 private:
  void reserve_spellings(const Program& program) {
    for_each_node(program, [&](NodeId, const Node& node) {
      const std::string_view spelling = node.operation->spelling;
      if (node.is(Code::thread_position)) return;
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
  void name_locals(const Program& program, const Block& block) {
    for (const Statement& statement : block) {
      const auto name_target = [&] {
        const VariableId id = program[statement.target].variable();
        const int rank =
            views_as_structs_ ? program.variables[id].span_rank : Parameter::not_a_view;
        if (variables_[id].empty()) name_parameter(program, {id, rank}, true);
      };
      if (statement.kind == Statement::Kind::declare) name_target();
      scope_.nest([&] {
        if (statement.kind == Statement::Kind::count) name_target();
        name_locals(program, statement.body);
      });
      scope_.nest([&] { name_locals(program, statement.otherwise); });
    }
  }

  std::string fresh(const Variable& variable) {
    if (!variable.name.empty()) return scope_.unique(identifier(variable.name));
    switch (variable.role) {
      case Variable::Role::parameter: return scope_.numbered("arg");
      case Variable::Role::counter: return scope_.numbered("i");
      case Variable::Role::shared_array:
      case Variable::Role::dynamic_array: return scope_.numbered("shared");
      case Variable::Role::constant_array:
      case Variable::Role::global_array: return scope_.numbered("table");
      case Variable::Role::local_array: return scope_.numbered("local");
      default: return scope_.numbered("v");
    }
  }

  void name_parameter(const Program& program, const Parameter& parameter, bool is_struct) {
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
  bool views_as_structs_;
};

}  // namespace kiln::detail
