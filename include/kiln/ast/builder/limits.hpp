// How large a kernel may grow. Past a limit, the likely cause is host code that would never end.
#pragma once

#include <cstddef>
#include <cstdint>

#include <kiln/ast/tree.hpp>
#include <kiln/core/error.hpp>

namespace kiln::detail {

/// Each function takes the user's line, and throws a `TraceError` for it past a limit.
class TraceLimits {
 public:
  static constexpr std::uint32_t most_statements = 500'000;
  static constexpr std::uint32_t most_values = 5'000'000;
  /// Of all its `constant` tables. Each word of one is a node of the tree.
  static constexpr std::size_t most_table_bytes = std::size_t{16} << 20;
  /// Passes and compilers recurse over blocks and expressions.
  static constexpr std::uint32_t deepest_block = 2'000;
  static constexpr std::uint32_t deepest_expression = 1'000;
  static constexpr std::uint32_t deepest_function = 200;
  static constexpr std::size_t cuda_argument_bytes = 32'764;
  /// For the error channel, the word of `grid_sync`, the origin of a `parallel_for`, and padding.
  static constexpr std::size_t hidden_argument_bytes = 64;

  KILN_API TraceLimits();

  KILN_API void count_value(const Program& program, SourceLocation where);
  KILN_API void count_statement(const Program& program, SourceLocation where);
  KILN_API void check_block(std::uint32_t depth, SourceLocation where) const;
  KILN_API void check_function(std::uint32_t depth, SourceLocation where) const;
  KILN_API void check_arguments(const Program& program) const;

 private:
  KILN_API void check_expressions(const Program& program, SourceLocation where);
  KILN_API void check_stack(SourceLocation where);
  KILN_API void refuse(SourceLocation where, Pieces message) const;

  std::uint32_t statements_ = 0;
  std::uint32_t values_ = 0;
  NodeIds depths_;  ///< Of each node so far.
  std::uintptr_t stack_limit_;
  bool knows_stack_ = false;  ///< Until then, `stack_limit_` is where to find it out.
  int exceptions_;            ///< Those that were in flight when the trace began.
};

}  // namespace kiln::detail
