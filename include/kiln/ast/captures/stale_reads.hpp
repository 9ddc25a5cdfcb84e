// Finds the reads of a picked element, as of `v` after `auto v = x[0]`, that a write may have come
// before. Which captured views overlap differs from call to call, so this only lists the pairs to
// check.
#pragma once

#include <map>
#include <set>
#include <vector>

#include <kiln/ast/analysis/pointers.hpp>
#include <kiln/ast/analysis/summaries.hpp>
#include <kiln/ast/checks/references.hpp>

namespace kiln::detail {

/// `read` and `written` are indices into the captured arrays.
struct StaleRead {
  std::size_t read, written;
  SourceLocation where;
};

inline bool is_unchanged_mark(const Program& program, const Statement& statement) {
  return value_is(program, statement, Op::unchanged);
}

inline void remove_unchanged_marks(Program& program) {
  for_each_region(program, [&](Region& region) {
    std::erase_if(region, [&](const Statement& each) { return is_unchanged_mark(program, each); });
  });
}

class StaleReadFinder {
 public:
  static std::vector<StaleRead> find(const Program& recorded) {
    const auto is_mark = [](const Node& node) { return node.is(Op::unchanged); };
    if (std::ranges::none_of(recorded.nodes, is_mark)) return {};
    Program program = recorded;
    mark_references(program);
    StaleReadFinder finder(program);
    for (const Function& function : program.functions) finder.walk(function.body);
    return std::move(finder.found_);
  }

 private:
  explicit StaleReadFinder(const Program& program)
      : program_(program), pointers_(program), summaries_(summarise_functions(program)) {
    for (const Parameter& parameter : program.kernel().parameters) {
      if (parameter.is_captured) captures_.push_back(parameter.first);
    }
    last_writes_.resize(captures_.size());
  }

  struct Pick {
    std::size_t writes;  ///< How many writes came before the element was picked.
    std::size_t loops;   ///< How many loops are around the pick.
  };

  void walk(const Region& region) {
    for (const Statement& statement : region) {
      if (is_unchanged_mark(program_, statement)) {
        note_mark(statement.value);
        continue;
      }
      note_writes(statement);
      if (statement.is_loop()) reads_in_loops_.emplace_back();
      walk(statement.body);
      walk(statement.otherwise);
      if (!statement.is_loop()) continue;
      for (const NodeId mark : reads_in_loops_.back()) note_read(mark);
      reads_in_loops_.pop_back();
    }
  }

  /// A read in a loop that starts after the pick also comes after that loop's later writes.
  void note_mark(NodeId mark) {
    const auto [pick, is_new] = picks_.try_emplace(mark, Pick{writes_, reads_in_loops_.size()});
    if (is_new) return;
    if (pick->second.loops == reads_in_loops_.size()) return note_read(mark);
    reads_in_loops_[pick->second.loops].push_back(mark);
  }

  void note_read(NodeId mark) {
    const VariableId pointer = program_[program_[mark].operands[0]].variable();
    const auto read =
        static_cast<std::size_t>(std::ranges::find(captures_, pointer) - captures_.begin());
    for (std::size_t written = 0; written < captures_.size(); ++written) {
      if (last_writes_[written] > picks_.at(mark).writes && pairs_.emplace(read, written).second)
        found_.push_back({read, written, program_[mark].where});
    }
  }

  void note_writes(const Statement& statement) {
    const auto write = [&](const auto& reaches) {
      ++writes_;
      for (std::size_t k = 0; k < captures_.size(); ++k) {
        if (reaches(captures_[k])) last_writes_[k] = writes_;
      }
    };
    const auto write_anywhere = [&] {
      write([&](VariableId array) { return pointers_.may_be_written(array); });
    };
    const auto write_through = [&](NodeId pointer) {
      if (program_.type(pointer).is_pointer())
        write([&](VariableId array) { return pointers_.may_point_into(pointer, array); });
    };
    if (statement.changes_target()) {
      const Node& whole = whole_of(program_, statement.target);
      if (whole.is_subscript()) write_through(whole.operands[0]);
      if (whole.is(Op::variable) && program_.variables[whole.variable()].is_reference)
        write_anywhere();
    }
    if (statement.value == no_node) return;
    const Node& value = program_[statement.value];
    if (value.is(Op::call)) {
      if (summaries_[value.callee()].changes_state) write_anywhere();
    } else if (value.has(effect::writes) && !value.is_read_only_access()) {
      for (const NodeId operand : value.operands) write_through(operand);
    }
  }

  const Program& program_;
  Pointers pointers_;
  std::vector<FunctionSummary> summaries_;
  Table captures_;                        ///< The pointer of each captured array.
  std::vector<std::size_t> last_writes_;  ///< For each capture, `writes_` at its last write.
  std::size_t writes_ = 0;
  std::map<NodeId, Pick> picks_;
  std::vector<NodeIds> reads_in_loops_;  ///< For each open loop, the reads that wait for its end.
  std::set<std::pair<std::size_t, std::size_t>> pairs_;
  std::vector<StaleRead> found_;
};

}  // namespace kiln::detail
