// A kernel as plain data.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <kiln/ast/operation.hpp>
#include <kiln/ast/type.hpp>
#include <kiln/core/abi/site.hpp>
#include <kiln/core/layout.hpp>

namespace kiln::detail {

using NodeId = std::uint32_t;
using VariableId = std::uint32_t;
using NodeIds = std::vector<NodeId>;
inline constexpr NodeId no_node = ~NodeId{0};

/// An expression. Nodes never change, and operands always have lower ids than their users, so one
/// sweep over the ids visits a whole program from the leaves up.
struct Node {
  const Operation* operation = nullptr;
  const Type* type = nullptr;
  NodeIds operands{};
  /// See the operation. An integer constant is extended to 64 bits as its type would be.
  std::uint64_t payload = 0;
  SourceLocation where{};

  bool is(Code code) const { return operation->code == code; }
  VariableId variable() const { return static_cast<VariableId>(payload); }
};

struct Variable {
  enum class Role : std::uint8_t {
    parameter,
    local,      ///< A value that has a name in the user's code.
    temporary,  ///< One that has none, so passes may fold it away.
    counter,
    shared_array,  ///< An array's `type` is a pointer to its elements.
    local_array,
    dynamic_array,   ///< Lies `offset` bytes into the shared memory that a launch asks for.
    constant_array,  ///< Its declaration has its contents as a value.
    global_array     ///< The same, where constant memory is full.
  };

  const Type* type = nullptr;
  Role role = Role::local;
  std::string name{};         ///< Empty unless the user gave one.
  std::size_t count = 0;      ///< Of an array.
  std::size_t alignment = 0;  ///< Of an array.
  std::size_t offset = 0;
  /// Of a dynamic array: `offset` counts back from the end of that memory, rounded down to
  /// `alignment`.
  bool is_from_end = false;
  bool is_extent = false;     ///< Never negative.
  bool is_read_only = false;  ///< A pointer that nothing writes through.
  bool is_restrict = false;
  bool is_reference = false;  ///< A parameter of a device function that is its caller's own value.
  bool is_const = false;      ///< A reference that the function only reads.
  NodeId released = no_node;  ///< How many nodes there were when the user's code let go of it.
  SourceLocation released_at{};  ///< The last line of the user's code that had been seen by then.
  int span_rank = -1;  ///< Of a span that the user named, whose other parts are the next variables.

  bool is_array() const { return role >= Role::shared_array; }
};

struct Statement;
using Block = std::vector<Statement>;

struct Statement {
  enum class Kind : std::uint8_t {
    declare,   ///< The variable `target`, with an optional `value`.
    assign,    ///< `target = value`.
    evaluate,  ///< `value`, for its effects.
    branch,    ///< `body` if `value`, and else `otherwise`.
    loop,      ///< `body`, until something leaves it.
    count,     ///< `body` for the variable `target` from `value` towards `stop`, by `step`.
    break_loop,
    continue_loop,
    leave  ///< Returns from the function, with an optional `value`.
  };

  Kind kind = Kind::evaluate;
  NodeId target = no_node;
  NodeId value = no_node;
  NodeId stop = no_node;
  NodeId step = no_node;
  int unroll = 0;            ///< 0 leaves it to the compiler, and `fully` unrolls all.
  bool counts_down = false;  ///< Set once a pass knows the sign of `step`.
  SourceLocation where{};
  Block body{};
  Block otherwise{};

  static constexpr int fully = -1;
};

/// One argument. A view takes consecutive variables: its pointer, its extents and its strides.
struct Parameter {
  static constexpr int not_a_view = -1;

  VariableId first = 0;
  int rank = not_a_view;
  std::size_t argument = 0;   ///< The one that it is, or is a part of.
  std::array<int, 2> box{};   ///< Of a tensor map: the rows and columns that one copy moves.
  bool is_stored_to = false;  ///< Likewise: whether a copy writes to it.
  bool is_const = false;      ///< Of a view: whether its elements were declared `const`.

  bool is_view() const { return rank != not_a_view; }
  unsigned axes() const { return is_view() ? static_cast<unsigned>(rank) : 0; }
  VariableId extent(unsigned axis) const { return first + 1 + axis; }
  VariableId stride(unsigned axis) const { return first + 1 + axes() + axis; }
  VariableId end() const { return first + 1 + 2 * axes(); }
};

struct Function {
  std::string name{};
  std::vector<Parameter> parameters{};
  const Type* result = &types::nothing;
  std::string_view attributes{};  ///< Such as `__noinline__`.
  bool takes_errors = false;      ///< Whether it gets the error channel as a last, hidden argument.
  bool is_recursive = false;      ///< Every cycle of calls has a function with this set.
  int stack_bytes = 0;            ///< Its option of that name.
  SourceLocation where{};
  Block body{};
};

/// An array whose address and shape are constants of the kernel.
struct CapturedArray {
  Index address;
  ByteRange bytes;

  bool operator==(const CapturedArray&) const = default;
};

struct CapturedMemory;
class LaunchHook;
class Linkage;

struct Program {
  std::vector<Node> nodes;
  std::vector<Variable> variables;
  std::vector<Function> functions;  ///< The kernel, then the device functions that it calls.
  std::vector<Site> sites;
  Dim3 cluster;                              ///< The blocks in each.
  std::vector<const Operation*> last_waits;  ///< What each thread runs before it ends.
  bool failed_threads_go_on = false;
  bool waits_only_for_itself = false;        ///< The library's promise about its own polling loops.
  std::shared_ptr<void> custom_operations;   ///< Owns those that were made while tracing.
  std::shared_ptr<Linkage> linkage;          ///< Null unless it calls external functions.
  std::shared_ptr<LaunchHook> launch_hooks;  ///< The first of those that run before each launch.
  std::vector<CapturedArray> captured_arrays;
  std::shared_ptr<CapturedMemory> captured_memory;  ///< Null unless there are some.
  /// Whether tracing reached an array that is not an argument, and so might differ next time.
  bool uses_other_arrays = false;

  const Node& operator[](NodeId id) const { return nodes[id]; }
  const Type& type(NodeId id) const { return *nodes[id].type; }
  Function& kernel() { return functions.front(); }
  const Function& kernel() const { return functions.front(); }
};

}  // namespace kiln::detail
