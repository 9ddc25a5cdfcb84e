// Records the tree while a kernel's lambda runs. Templates check types, and then call this.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>

#include <kiln/ast/hook.hpp>
#include <kiln/ast/operation.hpp>
#include <kiln/ast/type.hpp>
#include <kiln/core/error.hpp>
#include <kiln/core/trace_context.hpp>

namespace kiln::detail {

class Trace;

enum class Arm { body, otherwise };

/// Adds to this thread's current trace. It only refers to the trace, so pass it by value.
class Builder {
 public:
  /// Notes that the user's code has reached `where`. Throws if this thread is not tracing.
  KILN_API static Builder current(SourceLocation where = {});
  static bool is_active() { return TraceContext::innermost() != nullptr; }

  Trace& trace() const { return *trace_; }
  KILN_API Program& program() const;
  /// The last place that was seen in the user's code, as opposed to kiln's or the C++ library's.
  KILN_API SourceLocation where() const;

  KILN_API const Type& type(NodeId value) const;
  /// The value of an integer constant.
  KILN_API std::optional<std::int64_t> known_integer(NodeId value) const;

  // Expressions. Adding one records no statement.

  /// A float constant takes its bits. An integer takes its value, and wraps to its type.
  KILN_API NodeId constant(const Type& type, std::uint64_t bits) const;
  NodeId integer(std::int64_t value) const {
    return constant(types::i64, static_cast<std::uint64_t>(value));
  }
  /// Marks a new constant as a host number, which the lambda's next run may change. Returns it.
  KILN_API NodeId host_number(NodeId constant) const;
  KILN_API NodeId host_pointer(const Type& type, std::uintptr_t address) const;
  /// Records a value that is the same in each run of the lambda, so none of its parts is marked.
  KILN_API NodeId literal(Callback<NodeId()> record) const;
  KILN_API NodeId convert(NodeId value, const Type& type) const;
  /// Converts the operands as the operation's `Typing` says.
  KILN_API NodeId apply(Op op, const Type& type, NodeIds operands) const;
  KILN_API NodeId apply(Op op, const Type& type, NodeIds operands, InlineCode code) const;
  KILN_API NodeId member(NodeId whole, std::uint32_t field) const;
  /// An item of a fixed-size array. Its index is checked as that of a span is.
  KILN_API NodeId item(NodeId array, NodeId index) const;
  /// A record or an array. Parts that are left out at the end are zero.
  KILN_API NodeId assemble(const Type& type, NodeIds parts) const;

  // Statements.

  /// A new temporary. With `no_node`, nothing is known of its value.
  KILN_API NodeId declare(const Type& type, NodeId value = no_node) const;
  /// A temporary with the value that an expression has now, for code that uses it more than once.
  NodeId snapshot(NodeId value) const { return declare(type(value), value); }
  KILN_API void assign(NodeId target, NodeId value) const;
  /// Runs an expression that has effects, here and once. Returns its value, if it has one.
  KILN_API NodeId perform(NodeId expression) const;
  /// Records `Op::require` or `Op::check`. If `a` and `b` are given, each `{}` in the message shows
  /// the next of them.
  KILN_API void require(Op op, NodeId holds, void (*raise)(const std::string&), std::string message,
                        NodeId a = no_node, NodeId b = no_node) const;

  /// Adds a parameter of the function that is being traced, and returns its variables. For a
  /// view, `type` is that of its pointer, and `is_const` says whether its elements are `const`.
  KILN_API NodeIds add_parameter(const Type& type, int rank = not_a_view,
                                 bool is_const = false) const;

  /// Keeps an object alive until the trace ends, or if it is a hook, as long as the program.
  template <class T>
  T& own(T* object) const {
    if constexpr (std::is_base_of_v<Hook, T>) {
      add_hook(object);
    } else {
      keep(object, [](void* erased) { delete static_cast<T*>(erased); });
    }
    return *object;
  }

  /// This trace's one `State`, for a part of the language that must remember something.
  template <class State>
  State& state() const {
    static constexpr char identity = 0;
    void*& found = state_slot(&identity);
    if (found == nullptr) found = &own(new State);
    return *static_cast<State*>(found);
  }

  /// Makes `Step` run once on the whole program, when tracing ends.
  template <void (*Step)(Program&)>
  void on_finish() const {
    struct Finish final : Hook {
      bool has_state() const override { return false; }
      void on_finish(Program& program) const override { Step(program); }
    };
    state<Finish>();
  }

 private:
  explicit Builder(Trace& trace) : trace_(&trace) {}

  KILN_API void add_hook(const Hook* hook) const;
  KILN_API void keep(void* object, void (*destroy)(void*)) const;
  KILN_API void*& state_slot(const void* identity) const;

  Trace* trace_;
};

/// Notes that the trace has reached `where`, and throws a `TraceError` there unless `holds`.
inline void demand(bool holds, SourceLocation where, Pieces message) {
  const Builder builder = Builder::current(where);
  if (!holds) fail<TraceError>(builder.where(), message);
}

/// Adds one node of an expression template to the current trace.
KILN_API NodeId lower_operation(Op op, const Type& type, std::initializer_list<NodeId> operands,
                                SourceLocation where);

}  // namespace kiln::detail
