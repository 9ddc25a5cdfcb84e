// Records the tree while a kernel's lambda runs.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include <kiln/ast/builder/limits.hpp>
#include <kiln/ast/tree.hpp>
#include <kiln/core/error.hpp>
#include <kiln/core/trace_context.hpp>

namespace kiln::detail {

/// A moment in a trace. A value can be declared at its point long after the trace has moved on.
struct Point {
  std::uint32_t trace = 0;
  std::uint32_t anchor = 0;  ///< The statement that came last.
  std::uint32_t epoch = 0;   ///< Advances with anything that could change an expression's value.
};

/// One run of a kernel's lambda. It is this thread's current trace for as long as it lives.
class Trace final : public TraceContext {
 public:
  /// Names a statement, or a place between statements.
  using Mark = std::uint32_t;
  enum class Arm { body, otherwise };

  KILN_API Trace(std::string name, SourceLocation where);
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  KILN_API ~Trace();

  /// Notes that the user's code has reached `where`. Throws if this thread is not tracing.
  KILN_API static Trace& current(SourceLocation where = {});
  /// The current trace, or null.
  static Trace* active() { return static_cast<Trace*>(innermost()); }

  /// Throws the first deferred error, or gives up the program.
  KILN_API Program finish();

  Program& program() { return program_; }
  const Program& program() const { return program_; }
  /// The last place that was seen in the user's code, as opposed to kiln's or the C++ library's.
  SourceLocation where() const { return where_; }
  Position position() const override { return {where_, scope_, scopes_[scope_].depth > 0}; }

  // Expressions. Adding one records no statement.
  KILN_API NodeId constant(const Type& type, std::uint64_t bits);
  KILN_API NodeId integer(std::int64_t value);
  KILN_API NodeId convert(NodeId value, const Type& type);
  KILN_API NodeId apply(const Operation& operation, const Type& type, NodeIds operands,
                        std::uint64_t payload = 0);
  KILN_API NodeId variable(Variable variable);
  KILN_API NodeId site(std::string message, bool shows_values, void (*raise)(const std::string&));

  // Statements.
  KILN_API Mark record(Statement statement);
  KILN_API void assign(NodeId target, NodeId value);
  /// Runs an expression that has effects, here and once. Returns its value, if it has one.
  KILN_API NodeId perform(NodeId expression);
  /// Returns the new variable. `value` may be `no_node`.
  KILN_API NodeId declare(Point point, Variable variable, NodeId value, SourceLocation where);
  /// Adds a parameter of the function that is being traced, and returns its variables.
  KILN_API NodeIds add_parameter(const Type& type, int rank);

  KILN_API void name_parameters(std::uint32_t function, const std::vector<std::string>& names);

  // Blocks.
  KILN_API void enter(Mark statement, Arm arm);
  KILN_API void leave();
  KILN_API Mark mark();
  KILN_API bool has_statements_after(Mark mark) const;
  /// Whether any of them jumps, or changes more than the variables that they declare.
  KILN_API bool has_effects_after(Mark mark) const;
  /// Enters an arm, and moves into it all that follows the mark.
  KILN_API void enter_with(Mark statement, Arm arm, Mark mark);
  /// Records `statement` in the place of `mark`.
  KILN_API Mark record_at(Mark mark, Statement statement);
  KILN_API bool is_in_loop() const;

  // Device functions.
  /// Starts a function, whose body cannot see the values of the one that calls it.
  KILN_API void enter_function(Function function);
  /// The number of the function that is being traced. The kernel is 0.
  std::uint32_t function() const { return scopes_[scope_].function; }
  /// `check` sees the whole program once, before `finish` gives it up.
  KILN_API void on_finish(void (*check)(Program&));

  /// This trace's one `State`, for a part of the language that must remember something.
  template <class State>
  State& state() {
    static constexpr char identity = 0;
    void*& found = state_slot(&identity);
    if (found == nullptr) found = &own(new State);
    return *static_cast<State*>(found);
  }

  // Points.
  KILN_API Point now() const;
  /// The point of a new value, which counts towards the limits.
  KILN_API Point note_made();
  /// Whether an expression from `point` would have the same value here.
  bool is_fresh(Point point) const { return point.epoch == epoch_; }
  bool made(Point point) const { return point.trace == serial_; }
  /// Whether the point lies outside the branch or the loop that is being traced.
  KILN_API bool is_outside_block(Point point) const;
  /// Throws unless a value that was made at `point`, in the user's line `origin`, can be used here.
  KILN_API void check_visible(Point point, SourceLocation origin) const;
  /// Notes that the user's code has moved from a variable, or has no name for it any more.
  KILN_API void release(VariableId variable);

  /// For destructors, which cannot throw: `finish` throws it.
  KILN_API void defer_error(SourceLocation where, Pieces message);

  /// Keeps an object alive until the trace ends.
  template <class T>
  T& own(T* object) {
    keep(object, [](void* erased) { delete static_cast<T*>(erased); });
    return *object;
  }

 private:
  static constexpr std::uint32_t none = ~std::uint32_t{0};

  /// Blocks are linked lists, which start with a mark, so that late declarations are cheap.
  struct Entry {
    Statement statement{};
    bool is_mark = true;
    std::uint32_t block = none;
    Mark next = none;
    std::uint32_t arms[2] = {none, none};
  };

  struct Scope {
    Mark first = none;
    Mark last = none;
    std::uint32_t outer = none;
    std::uint32_t function = 0;
    std::uint32_t depth = 0;    ///< Of blocks, within its function.
    std::uint32_t callers = 0;  ///< The functions whose tracing waits for this one.
    bool is_open = true;
    bool is_in_loop = false;
  };

  struct StateSlot {
    const void* identity;
    void* state;
  };

  struct Owned {
    void* object;
    void (*destroy)(void*);
  };

  KILN_API void keep(void* object, void (*destroy)(void*));
  KILN_API void*& state_slot(const void* identity);
  KILN_API Mark insert_after(Mark anchor, Entry entry);
  KILN_API void open_scope(Scope scope);
  KILN_API Block collect(std::uint32_t scope, std::uint32_t depth);

  Program program_;
  TraceLimits limits_;
  std::vector<Entry> entries_;
  std::vector<Scope> scopes_;
  std::vector<Owned> owned_;
  std::vector<StateSlot> states_;
  std::vector<std::uint32_t> function_scopes_{0};
  std::vector<void (*)(Program&)> finish_checks_;
  std::string deferred_error_;
  SourceLocation where_;
  const char* last_user_file_ = nullptr;
  std::uint32_t serial_;
  std::uint32_t scope_ = none;
  std::uint32_t epoch_ = 0;
};

/// Enters an arm of a statement until it is closed. If C++ leaves it any other way, the statements
/// that follow would be traced for threads that never meant to run them, so that is an error.
class ScopedArm {
 public:
  KILN_API ScopedArm(Trace& trace, Trace::Mark statement, Trace::Arm arm);
  /// For a block that has just been entered.
  explicit ScopedArm(Trace& trace) : trace_(&trace), where_(trace.where()) {}
  /// As `Trace::enter_with`.
  KILN_API ScopedArm(Trace& trace, Trace::Mark statement, Trace::Arm arm, Trace::Mark mark);
  ScopedArm(const ScopedArm&) = delete;
  ScopedArm& operator=(const ScopedArm&) = delete;
  KILN_API ~ScopedArm();

  KILN_API void close();
  bool is_open() const { return trace_ != nullptr; }

 private:
  Trace* trace_;
  SourceLocation where_;
};

}  // namespace kiln::detail

#ifndef KILN_COMPILED
#include <kiln/ast/builder/builder-inl.hpp>
#endif
