// Runs one block of a lambda more or fewer times than once. If the lambda then records something
// else, the block changes a host variable, which no thread of the kernel would do.
#pragma once

#include <algorithm>
#include <vector>

#include <kiln/ast/builder/trace.hpp>

namespace kiln::detail {

/// An arm or a loop of the user's. All that one line makes, as in a C++ loop, count as one.
struct ProbedBlock {
  enum class Kind { arm, else_arm, loop };

  Kind kind;
  SourceLocation where;

  bool operator==(const ProbedBlock& other) const {
    return kind == other.kind && where.file == other.where.file && where.line == other.where.line;
  }
};

/// A marker stands before each run of a probed block's body.
inline bool is_probe_marker(const Program& program, const Statement& statement) {
  return statement.value != no_node && program[statement.value].is(Op::constant) &&
         program.type(statement.value) == types::nothing;
}

inline void record_probe_marker(Trace& trace) {
  trace.record({.value = add_node(trace.program, {Op::constant, &types::nothing, {}, Bits{}})});
}

/// Lists the blocks of one trace, and may run one of them a chosen number of times.
class BlockProbe {
 public:
  struct Seen {
    ProbedBlock block;
    Table enclosing;  ///< Places in `seen`.
  };

  BlockProbe() = default;
  BlockProbe(const ProbedBlock& target, int runs) : target_(target), runs_(runs) {}

  /// Says how many times to run the body of the block that the trace has just entered.
  int enter(Trace& trace, ProbedBlock::Kind kind) {
    std::erase_if(open_,
                  [&](const Open& each) { return !trace.statements.scope_of(each.start).is_open; });
    const ProbedBlock block{kind, trace.where()};
    const auto place =
        static_cast<std::uint32_t>(std::ranges::find(seen, block, &Seen::block) - seen.begin());
    if (place == seen.size()) seen.push_back({block, {}});
    Table& enclosing = seen[place].enclosing;
    bool is_in_itself = false;
    for (const Open& outer : open_) {
      is_in_itself |= outer.place == place;
      if (std::ranges::count(enclosing, outer.place) == 0) enclosing.push_back(outer.place);
    }
    open_.push_back({place, trace.now().anchor});
    if (block != target_ || is_in_itself) return 1;
    record_probe_marker(trace);
    return runs_;
  }

  std::vector<Seen> seen;  ///< In the order in which they start.

 private:
  struct Open {
    std::uint32_t place;
    Mark start;
  };

  ProbedBlock target_{};
  int runs_ = 1;
  std::vector<Open> open_;
};

/// 1, unless the lint is probing the block that the trace has just entered.
inline int count_runs(Trace& trace, ProbedBlock::Kind kind) {
  const bool is_users = trace.runs_users_kernel || trace.is_in_iteration();
  return trace.probe != nullptr && is_users ? trace.probe->enter(trace, kind) : 1;
}

/// Runs the body of the block that the trace has just entered.
inline void run_block(Trace& trace, ProbedBlock::Kind kind, Callback<void()> body) {
  for (int left = count_runs(trace, kind); left > 0; --left) {
    body();
    if (left > 1) record_probe_marker(trace);
  }
}

}  // namespace kiln::detail
