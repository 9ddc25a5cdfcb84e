// Records branches and loops.
#pragma once

#include <kiln/ast/builder/handle.hpp>
#include <kiln/core/callback.hpp>

namespace kiln::detail {

/// Enters an arm of a statement until it is closed. If C++ leaves it any other way, the statements
/// that follow would be traced for threads that never meant to run them, so that is an error.
class ScopedArm {
 public:
  /// For a region that has just been entered.
  explicit ScopedArm(Builder builder) : trace_(&builder.trace()), where_(builder.where()) {}
  KILN_API ScopedArm(Mark statement, Arm arm);
  /// Also moves into the arm all that follows `mark`.
  KILN_API ScopedArm(Mark statement, Arm arm, Mark mark);
  ScopedArm(const ScopedArm&) = delete;
  ScopedArm& operator=(const ScopedArm&) = delete;
  KILN_API ~ScopedArm();

  KILN_API void close();
  bool is_open() const { return trace_ != nullptr; }

 private:
  Trace* trace_;
  SourceLocation where_;
};

KILN_API void record_branch(NodeId condition, Callback<void()> body, Callback<void()> otherwise);

/// A `select` whose arms may record statements. An arm that gives `no_node` leaves `initial`.
KILN_API NodeId select_by_branch(NodeId condition, const Type& type, NodeId initial,
                                 Callback<NodeId()> chosen, Callback<NodeId()> otherwise);

/// The left operand of `&&` or `||`. It marks where the right one starts.
class ShortCircuit {
 public:
  KILN_API explicit ShortCircuit(NodeId left);
  KILN_API NodeId join(Op op, NodeId right) const;

 private:
  Handle left_;
  Mark mark_;
};

/// The bounds of a counted loop. They are read once, when the range is made.
class LoopBounds {
 public:
  KILN_API LoopBounds(NodeId start, NodeId stop, NodeId step);

  /// Records the loop, whose body is still to be traced.
  KILN_API Mark record(NodeId& counter) const;
  KILN_API void set_unroll(int factor);
  void unroll_fully() { unroll_ = full_unroll; }

 private:
  Handle start_, stop_, step_;
  int unroll_ = 0;
};

/// Makes a range-based `for` run its body once, as the body of a device loop.
class LoopCursor {
 public:
  struct End {};

  KILN_API explicit LoopCursor(const LoopBounds& bounds);

  bool operator!=(End /*end*/) const { return arm_.is_open(); }
  KILN_API void operator++();

 protected:
  NodeId counter() const { return counter_; }

 private:
  NodeId counter_ = no_node;
  ScopedArm arm_;
  InsertionPoint start_;
  SourceLocation where_;
  int runs_left_;
};

/// What `range` returns. `Cursor` is a `LoopCursor` whose `*` gives the counter as a value.
template <class Cursor>
class LoopRange {
 public:
  LoopRange(NodeId start, NodeId stop, NodeId step) : bounds_(start, stop, step) {}

  /// Asks the compiler to unroll by `factor`. 1 forbids unrolling.
  LoopRange unroll(int factor) const {
    LoopRange result = *this;
    result.bounds_.set_unroll(factor);
    return result;
  }

  /// Asks the compiler to unroll all of a loop whose bounds it knows.
  LoopRange unroll() const {
    LoopRange result = *this;
    result.bounds_.unroll_fully();
    return result;
  }

  Cursor begin() const { return Cursor(bounds_); }
  LoopCursor::End end() const { return {}; }

 private:
  LoopBounds bounds_;
};

KILN_API void record_while(Callback<NodeId()> condition, Callback<void()> body,
                           SourceLocation where);

enum class Jump { break_loop, continue_loop, return_ };
KILN_API void record_jump(Jump jump, SourceLocation where);

}  // namespace kiln::detail
