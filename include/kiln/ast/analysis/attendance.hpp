// Which reductions and scans are certain to be reached by whole warps, or by whole blocks.
#pragma once

#include <vector>

#include <kiln/ast/analysis/uniformity.hpp>

namespace kiln::detail {

/// What is known of one collective. The defaults assume nothing.
struct Attendance {
  Uniformity group = Uniformity::thread;  ///< The largest group that arrives all or none.
  bool may_repeat = true;                 ///< Whether a thread may come to it more than once.

  bool has_whole_warps() const { return group <= Uniformity::warp; }
  bool has_whole_block() const { return group <= Uniformity::block; }
};

/// The `Attendance` of each collective's node. Nothing is known of those in device functions.
class Attendances {
 public:
  explicit Attendances(const Program& program) : program_(program), found_(program.nodes.size()) {
    if (program.blocks == BlockShape::any) return;
    // Inline code may end a thread, and so may a device function that raises.
    bool may_leave_unseen = false;
    for_each_node(program, [&](NodeId, const Node& node) {
      may_leave_unseen |= node.is(Category::opaque) && node.has(effect::acquires);
      may_leave_unseen |=
          node.has(effect::raises) && !node.is(Op::check) && program.functions.size() > 1;
    });
    for (const Function& function : program.functions) may_leave_unseen |= function.is_recursive;
    if (!may_leave_unseen)
      walk(program.kernel().body, Uniformities(program, Uniformities::Memory::disjoint), false);
  }

  Attendance operator[](NodeId id) const { return found_[id]; }

 private:
  void walk(const Region& region, const Uniformities& levels, bool is_in_loop) {
    for (const Statement& statement : region) {
      // A thread that leaves late in one trip is missing early in the next.
      if (statement.is_loop() && !is_in_loop) {
        std::size_t inner = number_ + 1;
        for_each_statement(statement.body,
                           [&](const Statement& each) { note_exit(each, levels, inner++); });
      }
      note_exit(statement, levels, number_);
      const Uniformity control = levels.control(number_++);
      if (value_is(program_, statement, Category::collective) &&
          integer_value(program_[program_[statement.value].operands[0]]) == all_lanes)
        found_[statement.value] = {std::max(control, exits_), is_in_loop};
      walk(statement.body, levels, is_in_loop || statement.is_loop());
      walk(statement.otherwise, levels, is_in_loop);
    }
  }

  void note_exit(const Statement& statement, const Uniformities& levels, std::size_t number) {
    const bool raises = value_is(program_, statement, Category::requirement);
    if (raises) exits_ = std::max(exits_, levels[program_[statement.value].operands[0]]);
    if (raises || statement.kind == Statement::Kind::return_)
      exits_ = std::max(exits_, levels.control(number));
  }

  const Program& program_;
  std::vector<Attendance> found_;
  std::size_t number_ = 0;
  Uniformity exits_ = Uniformity::grid;  ///< Which threads agree on whether they have left by now.
};

}  // namespace kiln::detail
