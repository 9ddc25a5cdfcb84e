// What the host may do while its thread traces a lambda. Host code runs then, once, and not when
// the kernel does. So it may read arrays, and change those that it made, but nothing else.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include <kiln/core/error.hpp>

namespace kiln::detail {

struct Allocation;

/// Names a statement of a trace, or a place between two.
using Mark = std::uint32_t;

/// A moment in a trace. A value can be declared at its point long after the trace has moved on.
struct InsertionPoint {
  std::uint32_t trace = 0;
  Mark anchor = 0;          ///< The statement that came last.
  std::uint32_t epoch = 0;  ///< Advances with anything that could change an expression's value.
};

/// The part of a trace that the layers below the language can see.
class TraceContext {
 public:
  struct Position {
    SourceLocation where;  ///< The last line that was seen in the user's code.
    std::uint32_t block;   ///< Numbers the block of statements. The kernel's body is 0.
    bool is_nested;        ///< Whether that is an arm of a branch, or the body of a loop.
  };

  /// While it lives, the user's code is a function that kiln calls for each element or iteration.
  /// The branches and loops that kiln has put around it are not the user's.
  class Iteration : Immovable {
   public:
    KILN_API Iteration();
    ~Iteration() { trace_.iteration_block_ = outer_; }

   private:
    TraceContext& trace_;
    std::uint32_t outer_;
  };

  /// This thread's current trace, or null.
  KILN_API static TraceContext*& innermost();

  virtual Position position() const = 0;
  /// Notes that the code has reached `where`, if that is the user's and not a library's.
  virtual void reach(SourceLocation where) = 0;
  virtual InsertionPoint now() const = 0;
  virtual bool made(InsertionPoint point) const = 0;

  bool is_in_iteration() const { return iteration_block_ != no_block; }

  bool has_iterations = false;     ///< Whether there has been an `Iteration`.
  bool runs_users_kernel = false;  ///< Whether the user also wrote the code around them.

  /// Whether what the trace records may depend on an array that is not an argument.
  bool has_used_arrays() const { return has_used_arrays_; }
  void note_used_array() { has_used_arrays_ = true; }

  /// The allocation that holds `data`, if this trace made it. Otherwise null.
  KILN_API Allocation* allocation_of(const void* data) const;
  KILN_API void note_allocation(Allocation* allocation, const void* data, std::size_t bytes);
  KILN_API void note_release(const Allocation* allocation);

  // These throw a `TraceError` for the user's line.

  /// For an allocation, a read or a launch, none of which may be in a device branch or loop.
  KILN_API void check_work(SourceLocation where);
  /// As `check_work`, and `data` must be in an array that was made here. It is null for no
  /// elements.
  KILN_API void check_write(const void* data, SourceLocation where);
  /// The host may wait only for work that the trace has given it.
  KILN_API void check_wait(SourceLocation where);
  /// `action` is a sentence's subject and verb, such as "this launches a graph".
  [[noreturn]] KILN_API void refuse(const char* action, SourceLocation where) const;

 protected:
  TraceContext() = default;
  ~TraceContext() = default;

  TraceContext* const outer_ = innermost();

 private:
  static constexpr std::uint32_t no_block = ~std::uint32_t{0};

  struct MadeArray {
    Allocation* allocation;
    std::uintptr_t first, end;
    std::uint32_t block;
  };

  KILN_API const MadeArray* find(const void* data) const;
  KILN_API SourceLocation users_line(SourceLocation where) const;

  std::vector<MadeArray> arrays_;
  std::uint32_t iteration_block_ = no_block;
  bool has_used_arrays_ = false;
};

/// For host operations that no trace may do.
inline void refuse_while_tracing(const char* action, SourceLocation where) {
  if (const TraceContext* trace = TraceContext::innermost()) trace->refuse(action, where);
}

}  // namespace kiln::detail
