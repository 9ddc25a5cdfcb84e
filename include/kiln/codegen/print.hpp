// A lowered program as source text for both devices.
#pragma once

#include <string>
#include <vector>

#include <kiln/ast/hook.hpp>
#include <kiln/codegen/cpu/shim.hpp>
#include <kiln/codegen/statements.hpp>
#include <kiln/core/abi/device_abi.hpp>
#include <kiln/core/options.hpp>

namespace kiln::detail {

/// Where a launch finds one printed parameter: so many bytes into one of its arguments.
struct Slot {
  std::uint32_t argument = 0;
  std::uint32_t offset = 0;
};

struct PrintedKernel {
  std::string entry;
  std::string cuda;
  std::string cpu;                 ///< The same functions, behind the CPU device's prelude.
  std::vector<Slot> slots;         ///< A kernel that can raise takes its error channel after these.
  std::vector<std::size_t> sizes;  ///< The bytes of each printed parameter, with that channel.
  Effects effects = 0;
};

inline constexpr Snippet inlining_snippet{"inlining", "",
                                          "#define __noinline__ __attribute__((noinline))\n"};

inline constexpr Snippet cluster_dims_snippet{"cluster_dims", "",
                                              "#define __cluster_dims__(...)\n"};

class ProgramPrinter {
 public:
  ProgramPrinter(const Program& program, const Modes& modes)
      : program_(program),
        modes_(modes),
        names_(program, modes.debug),
        statements_(program, names_, prelude_, modes.debug || modes.lineinfo, code_),
        is_used_(program.variables.size(), modes.debug ? 1 : 0) {
    for_each_node(program, [&](NodeId, const Node& node) {
      if (node.is(Op::variable)) is_used_[node.variable()] = 1;
      if (node.is(Op::allocate))
        prelude_.require(&snippets::allocation_snippet);  // Before `kiln_exit`.
      result_.effects |= node.effects;
    });
    if (program.blocks != BlockShape::any) prelude_.require(&snippets::row_lane_snippet);
    if (program.blocks == BlockShape::one_row) prelude_.require(&snippets::row_rank_snippet);
    if (modes.as_loops) prelude_.require(&snippets::whole_block_snippet);
    if (modes.as_loops && program.kernel().takes_errors) {
      prelude_.checks_are_macros = true;
      for (const Snippet* check :
           {&snippets::jumping_require_snippet, &snippets::jumping_index_snippet,
            &snippets::jumping_divisor_snippet})
        prelude_.require(check);
    }
    if (program.failed_threads_go_on) prelude_.require(&snippets::most_failures_snippet);
    if (program.kernel().takes_errors && !program.last_waits.empty()) define_last_waits();
  }

  PrintedKernel print() && {
    result_.entry = names_.function(0);
    print_functions();
    print_kernel();
    result_.cuda = concat({prelude_.cuda(), code_});
    result_.cpu = concat({cpu_thread_source, cpu_shim, prelude_.cpu(), code_, cpu_entry()});
    return std::move(result_);
  }

  /// The device functions, and then what `wrap` makes of the name of the first.
  std::string print_without_kernel(Callback<std::string(Prelude&, const std::string&)> wrap) && {
    print_functions();
    code_ += wrap(prelude_, names_.function(1));
    return concat({"#define kiln_is_exported\n", prelude_.cuda(), code_});
  }

 private:
  void define_last_waits() {
    std::string macro = "#define kiln_last_waits";
    for (const Op wait : program_.last_waits) {
      prelude_.require(spelling_of(wait).needs);
      append(macro, {" ", replace_all(spelling_of(wait).text, "$*", ""), ";"});
    }
    const Snippet snippet{"last_waits", std::string_view(macro), ""};
    prelude_.require(&snippet);
  }

  void print_functions() {
    for (const auto& hook : program_.hooks)
      hook->declare(code_, [&](const Type& type) { return prelude_.type_name(type); });
    // Several functions need prototypes, since any may call any other.
    for (std::size_t k = 1; program_.functions.size() > 2 && k < program_.functions.size(); ++k) {
      append(code_, {function_head(k), ";\n", k + 1 == program_.functions.size() ? "\n" : ""});
    }
    for (std::size_t k = 1; k < program_.functions.size(); ++k) {
      statements_.start_line(program_.functions[k].where);
      append(code_, {function_head(k), " "});
      statements_.print_block(program_.functions[k].body);
      code_ += "\n\n";
    }
  }

  std::string function_head(std::size_t index) {
    const Function& function = program_.functions[index];
    std::string list;
    for (const Parameter& parameter : function.parameters) {
      for (VariableId id = parameter.first; id < parameter.end(); ++id) {
        const Variable& variable = program_.variables[id];
        append_item(list,
                    {variable_type(variable, prelude_), variable.is_const ? " const" : "",
                     variable.is_reference || variable.is_const ? "& " : " ", names_.variable(id)});
      }
    }
    constexpr std::array attributes{"", "__forceinline__ ", "__noinline__ "};
    if (function.inlining != Inlining::automatic) prelude_.require(&inlining_snippet);
    if (function.takes_errors) append_item(list, {"const kiln_ErrorChannel& kiln_errors"});
    return concat({"static __device__ ", attributes[static_cast<std::size_t>(function.inlining)],
                   prelude_.type_name(*function.result), " ", names_.function(index), "(", list,
                   ")"});
  }

  void print_kernel() {
    const Function& kernel = program_.kernel();
    for (std::uint32_t k = 0; k < kernel.parameters.size(); ++k)
      add_parameter(k, kernel.parameters[k]);
    if (kernel.takes_errors) declare("kiln_ErrorChannel", "kiln_errors", sizeof(kiln_ErrorChannel));
    if ((result_.effects & effect::cooperates) != 0) {
      append_item(parameters_, {"unsigned long long* kiln_counts"});
      append_item(arguments_, {"nullptr"});  // The CPU device does its own counting.
    }

    statements_.start_line(kernel.where);
    append(code_, {"extern \"C\" __global__ void ", launch_bounds(), cluster_dims(), result_.entry,
                   "(", parameters_, ") "});
    statements_.print_block(kernel.body);
    code_ += '\n';
  }

  std::string launch_bounds() const {
    if (modes_.max_threads == 0) return {};
    const auto bounds = [&](int threads, int blocks) {
      std::string list = concat({threads});
      if (blocks > 0 || modes_.max_cluster_blocks > 0) append_item(list, {blocks});
      if (modes_.max_cluster_blocks > 0) append_item(list, {modes_.max_cluster_blocks});
      return concat({"__launch_bounds__(", list, ") "});
    };
    if (modes_.max_registers == 0) return bounds(modes_.max_threads, modes_.min_blocks);
    // Bounds on threads and blocks would make ptxas ignore `max_registers`, which allows for both.
    // The comment keeps kernels that differ in their largest block apart in the cache.
    return concat({"/* At most ", modes_.max_threads, " threads. */ ",
                   modes_.max_cluster_blocks > 0 ? bounds(0, 0) : ""});
  }

  std::string cluster_dims() {
    const Dim3& size = program_.cluster;
    if (volume(size) == 1) return {};
    prelude_.require(&cluster_dims_snippet);
    return concat({"__cluster_dims__(", size.x, ", ", size.y, ", ", size.z, ") "});
  }

  /// A view's argument is its pointer, extents and strides, in eight bytes each. A narrowed part is
  /// read from the low four of its eight.
  void add_parameter(std::uint32_t argument, const Parameter& parameter) {
    if (parameter.is_view() && modes_.debug) {
      const Type& element = *program_.variables[parameter.first].type->element;
      declare(view_type(element, false, parameter.rank, prelude_),
              std::string(names_.view_of(parameter.first)),
              std::size_t{8} * (parameter.end() - parameter.first));
      return result_.slots.push_back({argument, 0});
    }
    for (VariableId id = parameter.first; id < parameter.end(); ++id) {
      if (is_used_[id] == 0) continue;
      const Variable& variable = program_.variables[id];
      const bool is_constant = variable.is_const || *variable.type == types::tensor_map;
      if (is_constant) prelude_.require(&snippets::grid_constant_snippet);
      declare(variable_type(variable, prelude_), names_.variable(id), variable.type->size,
              is_constant ? "const __grid_constant__ " : "");
      result_.slots.push_back({argument, 8 * (id - parameter.first)});
    }
  }

  void declare(const std::string& type, const std::string& name, std::size_t size,
               std::string_view qualifiers = {}) {
    append_item(parameters_, {qualifiers, type, " ", name});
    append_item(arguments_, {"*(", type, "*)arguments[", result_.sizes.size(), "]"});
    result_.sizes.push_back(size);
  }

  std::string cpu_entry() const {
    constexpr std::string_view head = R"(#line 1 "kiln_entry"
extern "C" __attribute__((visibility("default"))) void kiln_entry(kiln_Thread* self, void** arguments) {
  kiln_self = self;
)";
    return concat({head, "  do ", result_.entry, "(", arguments_,
                   ");\n  while (kiln_next_thread(self));\n}\n"});
  }

  const Program& program_;
  const Modes& modes_;
  Names names_;
  Prelude prelude_;
  std::string code_;
  StatementPrinter statements_;
  Table is_used_;
  std::string parameters_, arguments_;
  PrintedKernel result_;
};

inline PrintedKernel print_program(const Program& program, const Modes& modes) {
  return ProgramPrinter(program, modes).print();
}

}  // namespace kiln::detail
