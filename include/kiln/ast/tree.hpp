// A kernel as plain data.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <kiln/ast/operation_info.hpp>
#include <kiln/ast/type.hpp>
#include <kiln/core/abi/site.hpp>
#include <kiln/core/options.hpp>

namespace kiln::detail {

// The attributes: what a node says besides its operation, its type and its operands.

/// Of a constant. An integer is extended to 64 bits as its type would be.
struct Bits {
  std::uint64_t value;
};
struct VariableRef {
  VariableId id;
};
struct Callee {
  std::uint32_t function;
};
struct FieldIndex {
  std::uint32_t field;
};
/// 0, 1 or 2, for x, y or z.
struct Axis {
  int number;
};
/// Marks a cast by which C++, and not the user, made a `double` of a `float` operand.
struct ImplicitWidening {};
struct Fence {
  MemoryScope scope;
  bool releases;  ///< It is there to publish earlier writes, and not only to acquire.
};
/// One of `Program::inline_code`.
struct InlineCodeRef {
  std::uint32_t index;
};
/// The statement that holds a collective has a region, which combines two values into a third.
struct Collective {
  VariableId left;     ///< The right operand and the result are the next two variables.
  std::uint8_t width;  ///< Of the groups that a warp is split into.
  bool is_plus;        ///< The region is `std::plus`, which nothing can observe.
};

/// The statement that holds this operation on tiles has a region, which ends in a `yield`. These
/// consecutive variables are the elements that it is given.
struct RegionInputs {
  VariableId first;
  std::uint32_t count;
};

using Attribute =
    std::variant<std::monostate, Bits, VariableRef, Callee, FieldIndex, Axis, ImplicitWidening,
                 AtomicOptions, Fence, InlineCodeRef, Collective, RegionInputs>;

/// An expression. Nodes never change, and operands always have lower ids than their users, so one
/// sweep over the ids visits a whole program from the leaves up.
struct Node {
  Node() = default;
  Node(Op operation, const Type* result, NodeIds inputs, Attribute extra = {},
       SourceLocation place = {})
      : op(operation),
        effects(info(op).effects),
        type(result),
        operands(std::move(inputs)),
        attribute(extra),
        where(place) {}

  Op op = Op::constant;
  /// A constant that the lambda gave, which may differ in its next run.
  bool is_host_number = false;
  Effects effects = 0;  ///< Raw code and ordered atomics have more than their row.
  const Type* type = nullptr;
  NodeIds operands;
  Attribute attribute;
  SourceLocation where;

  bool is(Op other) const { return op == other; }
  bool is(Category category) const { return info(op).category == category; }
  bool has(Effects any) const { return (effects & any) != 0; }
  /// Whether it is an atomic, or a load or a store with a hint.
  bool is_access() const { return info(op).category >= Category::read; }
  bool is_atomic() const { return info(op).category >= Category::atomic_load; }

  bool is_read_modify_write() const { return info(op).category >= Category::atomic_swap; }
  bool is_read_only_access() const { return is(Category::read) || is(Category::atomic_load); }
  bool is_shift() const { return is(Op::shift_left) || is(Op::shift_right); }
  /// Whether it indexes a pointer or an array, before or after `lower_elements`.
  bool is_subscript() const { return is(Op::element) || is(Op::index); }
  /// Whether it is an `element` of rank 1: a pointer, an index, an extent and a stride.
  bool is_flat_element() const { return is(Op::element) && operands.size() == 4; }

  template <class T>
  const T& get() const {
    return std::get<T>(attribute);
  }
  std::uint64_t bits() const { return get<Bits>().value; }
  VariableId variable() const { return get<VariableRef>().id; }
  std::uint32_t callee() const { return get<Callee>().function; }

  void become(Op other) {
    op = other;
    effects |= info(other).effects;
  }
};

struct Variable {
  const Type* type = nullptr;
  Role role = Role::local;
  std::string name{};         ///< Empty unless the user gave one.
  std::size_t count = 0;      ///< Of an array.
  std::size_t alignment = 0;  ///< Of an array.
  std::size_t offset = 0;     ///< Of a shared array.
  /// Of a dynamic array: `offset` counts back from that memory's end, rounded down to `alignment`.
  bool is_from_end = false;
  /// If set, a promise that the variable's first value is from `least` to `most`.
  std::optional<std::int64_t> most{};
  std::int64_t least = 0;
  bool is_read_only = false;  ///< A pointer that nothing writes through.
  bool is_restrict = false;
  bool is_reference = false;  ///< A parameter of a device function that is its caller's own value.
  bool is_const = false;      ///< A parameter that is only read, and so is not copied.
  NodeId released = no_node;  ///< How many nodes there were when the user's code let go of it.
  SourceLocation released_at{};  ///< The last line of the user's code that had been seen by then.
  int span_rank = -1;  ///< Of a span that the user named, whose other parts are the next variables.

  bool is_array() const { return role >= Role::shared_array; }
};

struct Statement;
using Region = std::vector<Statement>;

struct Statement {
  enum class Kind : std::uint8_t {
    declare,   ///< The variable `target`, with an optional `value`. Some operations have a `body`.
    assign,    ///< `target = value`, for a variable or a part of one.
    store,     ///< `target = value`, for a place in memory.
    evaluate,  ///< `value`, for its effects.
    branch,    ///< `body` if `value`, and else `otherwise`.
    loop,      ///< `body`, until something leaves it.
    for_loop,  ///< `body` for the variable `target` from `value` towards `stop`, by `step`.
    break_loop,
    continue_loop,
    return_  ///< With an optional `value`.
  };

  /// How a `for_loop` ends, once `lower_loops` has chosen.
  enum class Counting : std::uint8_t {
    up,
    down,
    guarded  ///< Either way. It stops before the step that would pass `stop`, since that may wrap.
  };

  Kind kind = Kind::evaluate;
  NodeId target = no_node;
  NodeId value = no_node;
  NodeId stop = no_node;
  NodeId step = no_node;
  int unroll = 0;  ///< 0 leaves it to the compiler, and `full_unroll` unrolls all.
  Counting counting = Counting::up;
  SourceLocation where{};
  Region body{};
  Region otherwise{};

  bool defines_target() const { return kind == Kind::declare || kind == Kind::for_loop; }
  bool changes_target() const { return kind == Kind::assign || kind == Kind::store; }
  bool is_loop() const { return kind == Kind::loop || kind == Kind::for_loop; }
  bool is_jump() const { return kind >= Kind::break_loop; }
};

/// What the library guarantees of a view that it passes to a tile kernel of its own.
struct ViewPromise {
  bool is_contiguous = false;  ///< Its last stride is 1.
  bool is_aligned = false;     ///< TMA could address it.
  bool is_constant = false;    ///< Nothing writes it while the kernel runs.

  bool operator==(const ViewPromise&) const = default;
};

/// One argument. A view takes consecutive variables: its pointer, its extents and its strides.
struct Parameter {
  VariableId first = 0;
  int rank = not_a_view;
  std::size_t argument = 0;      ///< The user's argument that it is, or is a part of.
  std::array<int, 2> box{};      ///< Of a tensor map: the rows and columns that one copy moves.
  bool is_stored_to = false;     ///< Of a tensor map: whether a copy writes to it.
  bool is_const = false;         ///< Of a view: whether its elements were declared `const`.
  bool is_captured = false;      ///< kiln passes it, for something that the lambda captured.
  SourceLocation captured_at{};  ///< Of a captured array: the line that first used it.
  /// A tile kernel with promises is compiled for them, and not for what each launch shows.
  std::optional<ViewPromise> promise{};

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
  Inlining inlining = Inlining::automatic;
  bool takes_errors = false;  ///< Whether it gets the error channel as a last, hidden argument.
  bool is_recursive = false;  ///< Every cycle of calls has a function with this set.
  int stack_bytes = 0;        ///< As in `FunctionOptions`.
  SourceLocation where{};
  Region body{};
};

/// What a variant assumes of its blocks.
enum class BlockShape : std::uint8_t {
  any,
  whole_warps,  ///< Each row is made of whole warps.
  one_row       ///< There is only one row, of whole warps.
};

class Hook;

struct Program {
  std::vector<Node> nodes;
  std::vector<Variable> variables;
  std::vector<Function> functions;  ///< The kernel, then the device functions that it calls.
  std::vector<Site> sites;
  Dim3 cluster;                                       ///< The blocks in each cluster.
  std::int64_t most_threads = std::int64_t{1} << 41;  ///< Along each axis of the grid.
  BlockShape blocks = BlockShape::any;
  std::vector<Op> last_waits;  ///< What each thread runs before it ends.
  bool failed_threads_go_on = false;
  bool waits_only_for_itself = false;  ///< The library's promise about its own polling loops.
  bool links_code = false;             ///< Whether it calls external functions.
  std::vector<InlineCode> inline_code;
  std::vector<std::shared_ptr<const Hook>> hooks;

  const Node& operator[](NodeId id) const { return nodes[id]; }
  const Type& type(NodeId id) const { return *nodes[id].type; }
  Function& kernel() { return functions.front(); }
  const Function& kernel() const { return functions.front(); }
};

}  // namespace kiln::detail
