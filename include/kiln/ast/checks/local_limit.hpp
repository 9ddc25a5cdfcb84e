// Refuses local arrays that cannot all fit one thread while they live.
#pragma once

#include <algorithm>
#include <vector>

#include <kiln/ast/walk.hpp>
#include <kiln/core/error.hpp>
#include <kiln/core/options.hpp>

namespace kiln::detail {

/// Adds up the arrays that exist at one time: those of the enclosing blocks, and of the callers.
class LocalLimit {
 public:
  explicit LocalLimit(const Program& program)
      : program_(program), peaks_(program.functions.size(), unvisited) {}

  /// The most bytes that a call of the function needs. A recursive call adds none.
  std::size_t peak_of(std::size_t function) {
    if (peaks_[function] == unvisited) {
      peaks_[function] = 0;
      peaks_[function] = peak_in(program_.functions[function].body, 0);
    }
    return peaks_[function];
  }

 private:
  static constexpr std::size_t unvisited = ~std::size_t{0};

  std::size_t peak_in(const Region& block, std::size_t held) {
    std::size_t peak = held;
    for (const Statement& statement : block) {
      std::size_t needed = held += declared_bytes(statement);
      if (value_is(program_, statement, Op::call))
        needed += peak_of(program_[statement.value].callee());
      if (needed > most_local_bytes) {
        fail<TraceError>(statement.where,
                         {"a thread's local arrays take ", needed, " bytes here, but it has ",
                          most_local_bytes, " at most. Pass an Array as scratch space"});
      }
      peak = std::max(
          {peak, needed, peak_in(statement.body, held), peak_in(statement.otherwise, held)});
    }
    return peak;
  }

  std::size_t declared_bytes(const Statement& statement) const {
    if (statement.kind != Statement::Kind::declare) return 0;
    const Variable& array = program_.variables[program_[statement.target].variable()];
    return array.role == Role::local_array ? array.count * array.type->element->size : 0;
  }

  const Program& program_;
  std::vector<std::size_t> peaks_;
};

inline void check_local_limit(Program& program) { LocalLimit(program).peak_of(0); }

}  // namespace kiln::detail
