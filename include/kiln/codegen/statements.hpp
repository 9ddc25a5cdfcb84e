// Statements as CUDA C++, one to a line.
#pragma once

#include <algorithm>
#include <string>

#include <kiln/ast/passes/place_arrays.hpp>
#include <kiln/codegen/expressions.hpp>
#include <kiln/codegen/line_directive.hpp>
#include <kiln/codegen/switch_chain.hpp>

namespace kiln::detail {

// All dynamic shared memory is one array, since NVRTC takes two to be unaliased. Its two forms have
// one name, and `place_arrays` gives all of a kernel's dynamic arrays one alignment.
inline constexpr Snippet dynamic_shared_snippet{
    "dynamic_shared", "extern __shared__ __align__(128) unsigned char kiln_shared[];\n",
    "#define kiln_shared (kiln_self->dynamic_shared)\n"};
inline constexpr Snippet overaligned_shared_snippet{
    "dynamic_shared", "extern __shared__ __align__(1024) unsigned char kiln_shared[];\n",
    dynamic_shared_snippet.cpu};
inline constexpr Snippet constant_snippet{"constant", "", "#define __constant__ const\n"};

inline constexpr Snippet view_snippet{"view", R"(
template <class T, int N> struct kiln_View {
  T* data;
  long long shape[N], strides[N];
};
template <class T> struct kiln_View<T, 0> {
  T* data;
};
)"};

/// How a debugger sees a view.
inline std::string view_type(const Type& element, bool is_const, int rank, Prelude& prelude) {
  prelude.require(&view_snippet);
  return concat(
      {"kiln_View<", prelude.type_name(element), is_const ? " const, " : ", ", rank, ">"});
}

/// The type of a variable or a parameter, with its qualifiers.
inline std::string variable_type(const Variable& variable, Prelude& prelude) {
  const bool is_const = variable.is_read_only && !variable.type->element->is_pointer();
  return concat({is_const ? "const " : "", prelude.type_name(*variable.type),
                 variable.is_restrict ? " __restrict__" : ""});
}

class StatementPrinter {
 public:
  StatementPrinter(const Program& program, const Names& names, Prelude& prelude, bool marks_lines,
                   std::string& out)
      : program_(program),
        names_(names),
        prelude_(prelude),
        expressions_(program, names, prelude, out),
        marks_lines_(marks_lines),
        out_(out) {}

  /// Prints the statements from `first` on, in braces.
  void print_block(const Region& block, std::size_t first = 0) {
    out_ += "{\n";
    ++depth_;
    for (std::size_t k = first; k < block.size(); ++k) {
      if (!is_guarded(block[k])) print_pragma(block[k]);
      start_line(block[k].where);
      print(block[k]);
      out_ += '\n';
    }
    --depth_;
    start_line(last_line_);
    out_ += '}';
  }

  void start_line(SourceLocation where) {
    if (marks_lines_ && where.file != nullptr) out_ += line_directive(where);
    last_line_ = where;
    indent(out_, depth_);
  }

 private:
  using Kind = Statement::Kind;

  void print(const Statement& statement) {
    switch (statement.kind) {
      case Kind::branch: return print_branch(statement);
      case Kind::loop:
      case Kind::for_loop: return print_any_loop(statement);
      case Kind::declare: print_declaration(statement); break;
      case Kind::assign:
      case Kind::store: print_assignment(statement); break;
      case Kind::evaluate: expressions_.print(statement.value); break;
      case Kind::break_loop: print_break(); break;
      case Kind::continue_loop: out_ += "continue"; break;
      case Kind::return_:
        out_ += statement.value == no_node ? "return" : "return ";
        if (statement.value != no_node) expressions_.print_converted(statement.value);
        break;
    }
    out_ += ';';
  }

  static bool is_guarded(const Statement& loop) {
    return loop.counting == Statement::Counting::guarded;
  }

  void print_pragma(const Statement& statement) {
    if (statement.unroll == 0) return;
    indent(out_, depth_);
    append(out_,
           {"#pragma unroll", statement.unroll > 0 ? concat({" ", statement.unroll}) : "", "\n"});
  }

  std::string dynamic_address(const Variable& array) {
    if (array.offset == 0) return "kiln_shared";
    if (!array.is_from_end) return concat({"(kiln_shared + ", array.offset, ")"});
    prelude_.require(&snippets::dynamic_shared_bytes_snippet);
    return concat(
        {"(kiln_shared + ((kiln_shared_bytes() & -", array.alignment, ") - ", array.offset, "))"});
  }

  void print_declaration(const Statement& statement) {
    const VariableId id = program_[statement.target].variable();
    const Variable& variable = program_.variables[id];
    if (variable.role == Role::dynamic_array) {
      const std::string type = prelude_.type_name(*variable.type);
      const std::string start = dynamic_address(variable);
      prelude_.require(variable.alignment > usual_dynamic_alignment ? &overaligned_shared_snippet
                                                                    : &dynamic_shared_snippet);
      return append(out_, {type, " ", names_.variable(id), " = (", type, ")", start});
    }
    if (const std::string_view view = names_.view_of(id); !view.empty()) {
      if (variable.span_rank >= 0) {
        append(out_, {view_type(*variable.type->element, variable.is_read_only, variable.span_rank,
                                prelude_),
                      " ", view, "; "});
      }
      out_ += names_.variable(id);
    } else if (variable.is_array()) {
      const Type& element = *variable.type->element;
      if (variable.alignment > element.alignment)
        append(out_, {"alignas(", variable.alignment, ") "});
      // NVRTC's debug info leaves out shared arrays, but not references to them.
      const bool is_aliased = names_.is_for_debugger() && variable.role == Role::shared_array;
      const std::string name = concat({is_aliased ? "kiln_storage_" : "", names_.variable(id)});
      append(out_, {storage_of(variable), prelude_.type_name(element), " ", name, "[",
                    std::max<std::size_t>(variable.count, 1), "]"});
      if (is_aliased) append(out_, {"; auto& ", names_.variable(id), " = ", name});
    } else {
      append(out_, {variable_type(variable, prelude_), " ", names_.variable(id)});
    }
    if (statement.value == no_node) return;
    out_ += " = ";
    expressions_.print_converted(statement.value);
  }

  const char* storage_of(const Variable& array) {
    switch (array.role) {
      case Role::shared_array: return "__shared__ ";
      case Role::global_array: return "static __device__ const ";
      case Role::constant_array: prelude_.require(&constant_snippet); return "static __constant__ ";
      default: return "";
    }
  }

  /// Whether `b` reads the place `a`.
  bool is_same_place(NodeId a, NodeId b) const {
    if (program_[b].is(Op::load)) b = program_[b].operands[0];
    const bool are_variables = program_[a].is(Op::variable) && program_[b].is(Op::variable);
    return a == b || (are_variables && program_[a].variable() == program_[b].variable());
  }

  void print_assignment(const Statement& statement) {
    const Node& value = program_[statement.value];
    const std::string_view compound = spelling_of(value.op).compound;
    expressions_.print(statement.target);
    if (!compound.empty() && value.type->is_arithmetic() &&
        is_same_place(statement.target, value.operands[0])) {
      append(out_, {" ", compound, " "});
      expressions_.print_beside(value.operands[1], *value.type);
    } else {
      out_ += " = ";
      expressions_.print_converted(statement.value);
    }
  }

  void print_switch(const SwitchChain& chain) {
    const bool was_in_switch = std::exchange(exit_.is_in_switch, true);
    out_ += "switch (";
    expressions_.print(chain.subject);
    out_ += ") {\n";
    ++depth_;
    for (const auto& [labels, body] : chain.cases) {
      indent(out_, depth_);
      for (const NodeId label : labels) append(out_, {"case ", literal(program_[label]), ": "});
      if (labels.empty()) out_ += "default: ";
      print_block(*body);
      out_ += " break;\n";
    }
    indent(out_, --depth_);
    out_ += '}';
    exit_.is_in_switch = was_in_switch;
  }

  /// In a `switch`, C++'s `break` would not reach the loop.
  void print_break() {
    if (!exit_.is_in_switch) return append(out_, {"break"});
    if (exit_.label == 0) exit_.label = ++labels_;
    append(out_, {"goto kiln_done", exit_.label});
  }

  void print_any_loop(const Statement& loop) {
    const LoopExit outer = std::exchange(exit_, {});
    if (loop.kind == Kind::loop) {
      print_loop(loop);
    } else if (is_guarded(loop)) {
      print_guarded_count(loop);
    } else {
      print_count(loop);
    }
    if (exit_.label != 0) append(out_, {" kiln_done", exit_.label, ":;"});
    exit_ = outer;
  }

  /// codegen/cpu/loops.hpp has the checks that jump to its label.
  void print_attempt(const Statement& attempt) {
    out_ += "{ __label__ kiln_failed; int kiln_site; long long kiln_a, kiln_b; ";
    print_block(attempt.body);
    out_ += " if (false) kiln_failed: ";
    print_block(attempt.otherwise);
    out_ += " }";
  }

  void print_branch(const Statement& branch) {
    if (program_[branch.value].is(Op::attempt)) return print_attempt(branch);
    if (!marks_lines_) {
      if (const SwitchChain chain(program_, branch); chain.is_worth_a_switch())
        return print_switch(chain);
    }
    out_ += "if (";
    expressions_.print_converted(branch.value);
    out_ += ") ";
    const bool is_jump = branch.body.size() == 1 && branch.body[0].is_jump();
    if (is_jump && branch.otherwise.empty() && !marks_lines_) return print(branch.body[0]);
    print_block(branch.body);
    if (branch.otherwise.empty()) return;
    out_ += " else ";
    if (branch.otherwise.size() == 1 && branch.otherwise[0].kind == Kind::branch && !marks_lines_) {
      return print_branch(branch.otherwise[0]);
    }
    print_block(branch.otherwise);
  }

  /// A loop that starts with `if (!c) break;` is `while (c)`.
  void print_loop(const Statement& loop) {
    const NodeId condition =
        loop.body.empty() ? no_node : while_condition(program_, loop.body.front());
    const bool tests_first = condition != no_node;
    out_ += tests_first ? "while (" : "while (true";
    if (tests_first) expressions_.print_converted(condition);
    out_ += ") ";
    print_block(loop.body, tests_first ? 1 : 0);
  }

  void print_count(const Statement& loop) {
    const Type& type = program_.type(loop.target);
    const std::string& counter = names_.variable(program_[loop.target].variable());
    append(out_, {"for (", type.name, " ", counter, " = "});
    expressions_.print_converted(loop.value);
    const bool counts_down = loop.counting == Statement::Counting::down;
    append(out_, {"; ", counter, counts_down ? " > " : " < "});
    expressions_.print_beside(loop.stop, type, Precedence::shift);
    const auto step = integer_value(program_[loop.step]);
    if (step == 1 || step == -1) {
      append(out_, {"; ", counts_down ? "--" : "++", counter});
    } else {
      append(out_, {"; ", counter, " += "});
      expressions_.print_without_widening(loop.step);
    }
    out_ += ") ";
    print_block(loop.body);
  }

  void print_guarded_count(const Statement& loop) {
    prelude_.require(&snippets::counting_snippet);
    const std::string& counter = names_.variable(program_[loop.target].variable());
    const auto call = [&](const char* function) {
      append(out_, {function, "(", counter, ", "});
      expressions_.print(loop.stop);
      out_ += ", ";
      expressions_.print_without_widening(loop.step);
      out_ += "))";
    };
    append(out_, {"if (", program_.type(loop.target).name, " ", counter, " = "});
    expressions_.print_converted(loop.value);
    call("; kiln_enters");
    out_ += '\n';
    print_pragma(loop);
    start_line(loop.where);
    out_ += "do ";
    print_block(loop.body);
    call(" while (kiln_advances");
    out_ += ';';
  }

  /// How a `break` leaves the innermost loop.
  struct LoopExit {
    bool is_in_switch = false;
    int label = 0;  ///< 0 until a `goto` needs one.
  };

  const Program& program_;
  const Names& names_;
  Prelude& prelude_;
  ExpressionPrinter expressions_;
  bool marks_lines_;
  std::string& out_;
  std::size_t depth_ = 0;
  SourceLocation last_line_{};
  LoopExit exit_{};
  int labels_ = 0;
};

}  // namespace kiln::detail
