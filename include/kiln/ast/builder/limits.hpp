// How large a kernel may grow. Past a limit, the likely cause is host code that would never end.
#pragma once

#include <pthread.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>

#include <kiln/ast/tree.hpp>
#include <kiln/core/error.hpp>

namespace kiln::detail {

/// The stack that is kept free, to throw with. Most traces never use this much.
inline constexpr std::uintptr_t stack_margin = 64 * 1024;

inline std::uintptr_t stack_position() {
  return reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
}

/// The lowest address of the stack that is in use, or 0 if that is not the thread's own.
inline std::uintptr_t stack_end() {
  pthread_attr_t attributes;
  if (::pthread_getattr_np(::pthread_self(), &attributes) != 0) return 0;
  void* lowest = nullptr;
  std::size_t size = 0;
  ::pthread_attr_getstack(&attributes, &lowest, &size);
  ::pthread_attr_destroy(&attributes);
  const auto end = reinterpret_cast<std::uintptr_t>(lowest);
  return stack_position() - end < size ? end : 0;
}

/// Each function takes the user's line, and throws a `TraceError` for it past a limit.
class TraceLimits {
 public:
  static constexpr std::uint32_t most_statements = 500'000;
  static constexpr std::uint32_t most_values = 5'000'000;
  /// Of all a kernel's `constant` tables together. Each word of a table is a node of the tree.
  static constexpr std::size_t most_table_bytes = std::size_t{16} << 20;
  /// Passes and compilers recurse over blocks and expressions.
  static constexpr std::uint32_t deepest_block = 2'000;
  static constexpr std::uint32_t deepest_expression = 1'000;
  static constexpr std::uint32_t deepest_function = 200;
  static constexpr std::size_t cuda_argument_bytes = 32'764;
  /// For the error channel, the word of `grid_sync`, the origin of a `parallel_for`, and padding.
  static constexpr std::size_t hidden_argument_bytes = 64;
  static constexpr std::size_t most_argument_bytes = cuda_argument_bytes - hidden_argument_bytes;

  TraceLimits()
      : stack_limit_(stack_position() - stack_margin), exceptions_(std::uncaught_exceptions()) {
    depths_.reserve(64);
  }

  void count_value(const Program& program, SourceLocation where) {
    if (++values_ > most_values) {
      refuse(where, {"tracing this kernel has made more than ", most_values,
                     " values, which is the limit. A C++ loop runs while tracing: if this one is "
                     "long or endless, write for (auto i : range(n)) or while_"});
    }
    check_expressions(program, where);
    check_stack(where);
  }

  void count_statement(const Program& program, SourceLocation where) {
    if (++statements_ > most_statements) {
      refuse(where,
             {"this kernel has more than ", most_statements,
              " statements, which is the limit. A C++ loop is unrolled while tracing: if this "
              "one is long or endless, write for (auto i : range(n)) or while_"});
    }
    if (statements_ == 1) check_arguments(program);
    check_expressions(program, where);
    check_stack(where);
  }

  void check_block(std::uint32_t depth, SourceLocation where) const {
    if (depth <= deepest_block) return;
    refuse(where,
           {"branches and loops nest more than ", deepest_block,
            " deep here, which is the limit. Each else_if_ and case_ counts as a level. A C++ "
            "function is inlined while tracing: to recurse, use a device_function"});
  }

  void check_function(std::uint32_t depth, SourceLocation where) const {
    if (depth <= deepest_function) return;
    refuse(where,
           {"new device functions call each other more than ", deepest_function,
            " deep here, which is the limit. To recurse, make one device_function whose lambda "
            "takes itself first: [](auto& self, Var<int> n) -> Var<int>"});
  }

  /// Refuses more captures than could fit among the arguments. It does so early, since each new
  /// capture is compared with all others.
  static void check_captures(std::size_t count, SourceLocation where) {
    constexpr std::size_t most = most_argument_bytes / sizeof(void*);
    if (count <= most) return;
    fail<TraceError>(
        where, {"this lambda uses more than ", most,
                " different views of captured arrays, and each x[k] with a host k is one. Index "
                "with a kernel value, as in for (auto k : range(n)), or write span_of(x)[k]"});
  }

  /// Counts as if every argument were used, so that the answer is the same for all variants.
  static std::size_t argument_bytes(const Program& program) {
    std::size_t bytes = 0;
    for (const Parameter& parameter : program.kernel().parameters) {
      for (VariableId id = parameter.first; id < parameter.end(); ++id) {
        const Type& type = *program.variables[id].type;
        bytes = round_up(bytes, type.alignment) + type.size;
      }
    }
    return bytes;
  }

  void check_arguments(const Program& program) const {
    const std::size_t bytes = argument_bytes(program);
    if (bytes <= most_argument_bytes) return;
    const std::string& name = program.kernel().name;
    refuse(
        program.kernel().where,
        {"the arguments of ", name.empty() ? "this kernel" : concat({"kernel \"", name, "\""}),
         " take ", bytes, " bytes, but CUDA allows ", cuda_argument_bytes, ", of which kiln keeps ",
         hidden_argument_bytes, ". Pass large values in an Array, and fewer views"});
  }

 private:
  void check_expressions(const Program& program, SourceLocation where) {
    while (depths_.size() < program.nodes.size()) {
      std::uint32_t below = 0;
      for (const NodeId operand : program.nodes[depths_.size()].operands)
        below = std::max(below, depths_[operand]);
      depths_.push_back(below + 1);
      if (below < deepest_expression) continue;
      refuse(where,
             {"this expression nests more than ", deepest_expression,
              " operations deep, which is the limit. Build it in steps on a Var, as in sum += "
              "x, or in a device loop"});
    }
  }

  /// A recursion that opens no block, as in an arm of `select`, meets no other limit in time.
  void check_stack(SourceLocation where) {
    if (stack_position() >= stack_limit_) return;
    if (!knows_stack_) {
      knows_stack_ = true;
      stack_limit_ = stack_end() + stack_margin;
      return;
    }
    refuse(where, {"tracing this kernel has used up the host thread's stack. A C++ function is "
                   "inlined while tracing, so a kernel value cannot end its recursion: use a "
                   "device_function"});
  }

  /// A destructor may record things while the error unwinds, and a second error would abort.
  void refuse(SourceLocation where, Pieces message) const {
    if (std::uncaught_exceptions() == exceptions_) fail<TraceError>(where, message);
  }

  std::uint32_t statements_ = 0;
  std::uint32_t values_ = 0;
  NodeIds depths_;  ///< Of each node so far.
  std::uintptr_t stack_limit_;
  bool knows_stack_ = false;  ///< Until then, `stack_limit_` is where to find it out.
  int exceptions_;            ///< How many were in flight when the trace began.
};

}  // namespace kiln::detail
