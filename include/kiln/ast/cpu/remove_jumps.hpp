// Turns the jumps that leave a region into branches around what they would skip.
#pragma once

#include <iterator>

#include <kiln/ast/maker.hpp>

namespace kiln::detail {

/// How many jumps of this kind leave the region. A `break` or a `continue` in an inner loop does
/// not.
inline int count_jumps(const Region& region, Statement::Kind jump);

inline int count_jumps(const Statement& statement, Statement::Kind jump) {
  if (statement.kind == jump) return 1;
  if (statement.is_loop() && jump != Statement::Kind::return_) return 0;
  return count_jumps(statement.body, jump) + count_jumps(statement.otherwise, jump);
}

inline int count_jumps(const Region& region, Statement::Kind jump) {
  int count = 0;
  for (const Statement& statement : region) count += count_jumps(statement, jump);
  return count;
}

class JumpRemover {
 public:
  /// Adds to `out` whatever must happen in place of the jump.
  using Replacement = Callback<void(const Statement& jump, Region& out)>;

  /// Each jump nests what follows it one level deeper, so beyond this many they are not nested.
  static constexpr int most_nested = 32;

  JumpRemover(Program& program, Statement::Kind jump, Replacement replace)
      : make_(program), jump_(jump), replace_(replace) {}

  void run(Region& region) {
    if (jump_ == Kind::return_ && count_jumps(region, jump_) > most_nested) {
      region.push_back({.kind = Kind::break_loop});
      Statement once{.kind = Kind::loop, .where = make_.where, .body = std::exchange(region, {})};
      region.push_back(std::move(once));
    }
    nest(region, true);
    if (has_jumped_ == no_node) return;
    prepend(region, {.kind = Kind::declare, .target = has_jumped_, .value = make_.truth(false)});
  }

 private:
  using Kind = Statement::Kind;

  NodeId has_jumped() {
    if (has_jumped_ == no_node) has_jumped_ = make_variable(make_.program, {&types::boolean});
    return has_jumped_;
  }

  bool ends_with_jump(const Region& region) const {
    return !region.empty() && region.back().kind == jump_;
  }

  /// Replaces the jump `region[k]`, and drops what follows it.
  void replace(Region& region, std::size_t k, bool is_last) {
    const Statement jump = std::move(region[k]);
    region.resize(k);
    replace_(jump, region);
    if (!is_last) make_.assign(region, has_jumped(), make_.truth(true));
  }

  /// For a region outside all inner loops. If it `is_last`, nothing follows that a jump must skip.
  void nest(Region& region, bool is_last) {
    std::size_t k = 0;
    while (k < region.size() && count_jumps(region[k], jump_) == 0) ++k;
    if (k == region.size()) return;
    if (region[k].kind == jump_) return replace(region, k, is_last);

    Region rest(std::make_move_iterator(region.begin() + static_cast<std::ptrdiff_t>(k) + 1),
                std::make_move_iterator(region.end()));
    region.resize(k + 1);
    Statement& holder = region.back();
    if (holder.is_loop()) {
      break_out(holder.body, is_last && rest.empty());
    } else {
      if (ends_with_jump(holder.body)) append_statements(holder.otherwise, std::exchange(rest, {}));
      if (ends_with_jump(holder.otherwise)) append_statements(holder.body, std::exchange(rest, {}));
      nest(holder.body, is_last && rest.empty());
      nest(holder.otherwise, is_last && rest.empty());
    }
    if (rest.empty()) return;
    nest(rest, is_last);
    make_.branch(region, make_.negation(has_jumped()), std::move(rest));
  }

  /// For a region in an inner loop. If that loop `is_last`, leaving it is enough.
  void break_out(Region& region, bool is_last) {
    const auto jump = std::ranges::find(region, jump_, &Statement::kind);
    if (jump != region.end()) {
      replace(region, static_cast<std::size_t>(jump - region.begin()), is_last);
      region.push_back({.kind = Kind::break_loop, .where = make_.where});
    }
    rebuild(region, [&](Statement& statement, Region& out) {
      const bool leaves_loop = statement.is_loop() && count_jumps(statement, jump_) != 0;
      break_out(statement.body, is_last && !statement.is_loop());
      break_out(statement.otherwise, is_last);
      out.push_back(std::move(statement));
      if (leaves_loop) make_.break_if(out, has_jumped());
    });
  }

  Maker make_;
  Kind jump_;
  Replacement replace_;
  NodeId has_jumped_ = no_node;
};

/// Needs a region that, for `return_`, no `break` or `continue` leaves.
/// Leaves no jump of this kind out of the region: control falls through to its end instead.
inline void remove_jumps(
    Program& program, Region& region, Statement::Kind jump,
    JumpRemover::Replacement replace = [](const Statement&, Region&) {}) {
  JumpRemover(program, jump, replace).run(region);
}

}  // namespace kiln::detail
