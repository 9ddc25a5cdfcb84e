// A GPU faults if a warp that has lost a lane reaches a matrix instruction, and hangs if a barrier
// loses an arrival. So there a failed thread goes on, and this pass keeps it from doing harm.
//
// It still reads what is within bounds, so that it takes the same branches as its warp, and writes
// such shared memory, so that its block's protocols end. It skips all else.
#pragma once

#include <kiln/ast/error_channel.hpp>
#include <kiln/ast/hooks.hpp>
#include <kiln/ast/passes/lower_elements.hpp>
#include <kiln/ast/threads.hpp>
#include <kiln/core/options.hpp>

namespace kiln::detail {
namespace ops {

// `strays` is the thread's count of bad indices before it worked out the address. Braces evaluate
// from left to right. `is_bounded` says that good indices make a good address.
inline constexpr Snippet contain_snippet{"contain",
                                         R"(
__device__ inline void kiln_go_on(const kiln_ErrorChannel& errors) { errors.failures = errors.strays = errors.is_lost = 0; }
__device__ inline long long kiln_confine(long long index, long long extent, const kiln_ErrorChannel& errors) {
  const bool strays = (errors.failures != 0) & ((unsigned long long)index >= (unsigned long long)extent);
  errors.strays += strays;
  errors.is_lost |= strays & (extent <= 0);
  return strays ? 0 : index;
}
__device__ inline void kiln_require_shape(bool holds, int site, long long a, long long b, const kiln_ErrorChannel& errors) {
  kiln_require(holds, site, a, b, errors);
  errors.is_lost |= !holds;
}
__device__ inline bool kiln_may_read(const void* p, unsigned strays, bool is_bounded, const kiln_ErrorChannel& errors) {
  return (errors.failures == 0) | (is_bounded & (strays == errors.strays) & (!errors.is_lost | __isLocal(p)));
}
__device__ inline bool kiln_may_write(const void* p, unsigned strays, bool is_bounded, const kiln_ErrorChannel& errors) {
  return kiln_may_read(p, strays, is_bounded & (__isShared(p) | __isLocal(p)), errors);
}
template <class T> __device__ inline T kiln_zero() { return T{}; }
template <class T> struct kiln_Guard {
  unsigned strays;
  T& place;
  bool is_bounded;
  const kiln_ErrorChannel& errors;
  __device__ T read() const { return kiln_may_read(&place, strays, is_bounded, errors) ? place : T{}; }
  __device__ void operator=(const T value) const { if (kiln_may_write(&place, strays, is_bounded, errors)) place = value; }
};
)",
                                         "",
                                         {&require_snippet}};

constexpr Operation containing(std::string_view name, std::string_view spelling,
                               Effects effects = effect::reads, Code code = Code::other) {
  return {name, spelling, Conversion::none, effects, &contain_snippet, Precedence::postfix, code};
}

// clang-format off
inline constexpr Operation go_on         = hook("go_on", "kiln_go_on(kiln_errors)", contain_snippet, require.effects);
inline constexpr Operation confine       = containing("confine",       "kiln_confine($*, kiln_errors)");
inline constexpr Operation shape_require = containing("require",       "kiln_require_shape($*, kiln_errors)", require.effects, Code::require);
inline constexpr Operation strays        = containing("strays",        "kiln_errors.strays");
inline constexpr Operation is_sound      = containing("is_sound",      "(kiln_errors.failures == 0)");
inline constexpr Operation may_read      = containing("may_read",      "kiln_may_read($*, kiln_errors)");
inline constexpr Operation may_write     = containing("may_write",     "kiln_may_write($*, kiln_errors)");
inline constexpr Operation zero          = containing("zero",          "kiln_zero<$T>()", 0);
inline constexpr Operation guarded_read  = containing("guarded_read",  "kiln_Guard<$T const>{kiln_errors.strays, $*, kiln_errors}.read()");
inline constexpr Operation guarded_place = containing("guarded_place", "kiln_Guard<$T>{kiln_errors.strays, $*, kiln_errors}", effect::reads, Code::guarded);
// clang-format on

}  // namespace ops

class FailureContainer {
 public:
  FailureContainer(Program& program, bool checks_bounds)
      : program_(program), pointers_(program), checks_bounds_(checks_bounds) {}

  void run() {
    replace_statements(program_, [&](Statement& statement, Block& out) {
      if (statement.kind == Kind::assign)
        statement.target = guard(statement.target, ops::guarded_place);
      if (statement.value != no_node && is_skipped(program_[statement.value]))
        return skip_after_failure(statement, out);
      for (NodeId* operand : {&statement.value, &statement.stop, &statement.step}) {
        if (*operand != no_node) *operand = guard(*operand, ops::guarded_read);
      }
      out.push_back(std::move(statement));
    });
    hook_start(program_, ops::go_on);
  }

 private:
  using Kind = Statement::Kind;

  static bool is_skipped(const Node& node) {
    const Effects effects = node.operation->effects;
    return (effects & effect::escapes) != 0 ||
           (node.is(Code::access) && (effects & effect::binds) == 0);
  }

  /// Whether the place is a variable of this thread, or a part of one of its arrays.
  bool is_private(NodeId place) {
    const Node& whole = whole_of(program_, place);
    if (whole.is(Code::variable)) return !program_.variables[whole.variable()].is_reference;
    const bool is_in_memory = whole.is(Code::element) || whole.is(Code::index);
    return !is_in_memory || pointers_.is_private(whole.operands[0]);
  }

  /// A constant that says whether the place exists for certain if its indices are within bounds.
  NodeId is_bounded(NodeId place) {
    const Node& whole = whole_of(program_, place);
    bool result = whole.is(Code::variable);
    if (whole.is(Code::element)) {
      const Node& base = program_[whole.operands[0]];
      result = base.is(Code::constant) || !pointers_.is_untracked(whole.operands[0]) ||
               (base.is(Code::variable) && program_.variables[base.variable()].is_array());
      for (std::size_t k = 2; k < whole.operands.size(); k += 3)
        result &= integer_value(program_[whole.operands[k]]) != ops::unknown_extent;
    }
    return make_constant(program_, types::boolean, result ? 1 : 0);
  }

  /// The same expression, behind `wrapper` if it is in memory that others can see.
  NodeId guard(NodeId id, const Operation& wrapper) {
    const NodeId place = guard_operands(id);
    if (is_private(id)) return place;
    return make_operation(program_, wrapper, program_.type(id), {place, is_bounded(id)},
                          program_[id].where);
  }

  NodeId guard_operands(NodeId id) {
    Node node = program_[id];
    if (node.operands.empty()) return id;
    const Table is_named = named_operands(program_, node);
    for (std::size_t k = 0; k < node.operands.size(); ++k) {
      NodeId& operand = node.operands[k];
      operand = is_named[k] != 0 ? guard_operands(operand) : guard(operand, ops::guarded_read);
    }
    if (node.is(Code::element)) confine_indices(node);
    // A check that shows values is about a shape, so the span that follows it is wrong.
    if (node.is(Code::require) && program_.sites[program_[node.operands[1]].payload].shows_values)
      node.operation = &ops::shape_require;
    return add_node(program_, std::move(node));
  }

  void confine_indices(Node& element) {
    for (std::size_t axis = 0; 1 + 3 * axis < element.operands.size(); ++axis) {
      if (!needs_check(program_, element, axis)) continue;
      NodeId* const part = &element.operands[1 + 3 * axis];
      const NodeId index = checks_bounds_ ? check_index(program_, element, axis) : part[0];
      part[0] = make_operation(program_, ops::confine, types::i64, {index, part[1]}, element.where);
      part[1] = make_integer(program_, types::i64, ops::unknown_extent);
    }
  }

  bool may_fail(NodeId id) const {
    const Node& node = program_[id];
    bool result = node.operation->effects != 0 || is_division(node);
    for (const NodeId operand : node.operands) result |= may_fail(operand);
    return result;
  }

  /// Works out the operands first, since they may be what fails. A skipped operation gives 0.
  void skip_after_failure(Statement& statement, Block& out) {
    const SourceLocation where = statement.where;
    const auto declare = [&](NodeId value) {
      const NodeId name = make_variable(program_, {&program_.type(value)});
      out.push_back({.kind = Kind::declare, .target = name, .value = value, .where = where});
      return name;
    };
    const Node original = program_[statement.value];
    const NodeId strays = declare(make_operation(program_, ops::strays, types::u32, {}));
    Node node = original;
    for (NodeId& operand : node.operands) {
      operand = guard(operand, ops::guarded_read);
      if (may_fail(operand)) operand = declare(operand);
    }

    NodeId runs = make_operation(program_, ops::is_sound, types::boolean, {});
    if (node.is(Code::access) && program_[original.operands[0]].is(Code::address)) {
      const Access::Kind kind = Access::of(node.payload).kind;
      const bool reads = kind == Access::Kind::read || kind == Access::Kind::atomic_load;
      const NodeId bounded = is_bounded(program_[original.operands[0]].operands[0]);
      runs = make_operation(program_, reads ? ops::may_read : ops::may_write, types::boolean,
                            {node.operands[0], strays, bounded});
    }
    statement.value = add_node(program_, std::move(node));
    if (statement.kind == Kind::declare) {
      out.push_back(statement);
      out.back().value = make_operation(program_, ops::zero, *original.type, {});
      statement.kind = Kind::assign;
    }
    out.push_back({.kind = Kind::branch, .value = runs, .where = where});
    out.back().body.push_back(std::move(statement));
  }

  Program& program_;
  Pointers pointers_;  ///< It knows only the nodes from before this pass.
  bool checks_bounds_;
};

/// Runs before elements are lowered. The CPU device needs none of it: there a failed thread ends.
inline void contain_failures(Program& program, const Modes& modes) {
  if (modes.on_cpu || (effects_of(program) & effect::binds) == 0) return;
  bool raises = modes.checks || modes.bounds;
  for_each_node(program, [&](NodeId, const Node& node) { raises |= node.is(Code::require); });
  program.failed_threads_go_on = raises;
  if (raises) FailureContainer(program, modes.bounds).run();
}

}  // namespace kiln::detail
