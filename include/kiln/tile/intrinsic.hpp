// What the operations of kiln/tile are recorded with.
#pragma once

#include <kiln/kiln.hpp>

namespace kiln::detail {
namespace ops {

/// One that is a statement of its own, and that `arch` was the first to have.
constexpr Operation since(Arch arch, std::string_view name, std::string_view spelling,
                          const Snippet& needs, Effects effects = effect::writes,
                          Code code = Code::other) {
  return {name, spelling, Conversion::none, effects, &needs, Precedence::postfix, code, arch};
}

/// The same, whose work may still be using shared memory until `wait` has run.
constexpr Operation ended_by(const Operation& wait, Operation operation) {
  operation.last_wait = &wait;
  return operation;
}

/// Of an operation that all lanes of a warp, or all threads of a larger group, run as one.
inline constexpr Effects meeting = waiting | effect::binds;
inline constexpr Effects warp_wide = meeting | effect::converges;

// Instructions take a 32-bit offset into shared memory. On the CPU device, a swizzle follows the
// bits of the host's address as the hardware follows those of that offset.
inline constexpr Snippet shared_address_snippet{"shared_address", R"(
__device__ __forceinline__ unsigned kiln_shared_address(const void* p) { return (unsigned)__cvta_generic_to_shared(p); }
)",
                                                R"(
inline char* kiln_swizzled(const void* p, int panel_bytes) {
  const unsigned long long address = (unsigned long long)p;
  return (char*)(address ^ (address >> 7 & (panel_bytes / 16 - 1)) << 4);
}
)"};

// Each lane shows the others an object of its own, which must last until `kiln_part_lanes`.
inline constexpr Snippet meet_lanes_snippet{"meet_lanes",
                                            "",
                                            R"(
template <class T> inline const T* const* kiln_meet_lanes(const T* own) {
  kiln_Thread* self = kiln_wait(kiln_Thread::shuffle, (unsigned long long)own, ~0u);
  if (self->lanes != ~0u) {
    if (*(const volatile unsigned*)((const kiln_ErrorChannel*)self->errors)->claim != 0) self->exit(self);  // The lane has failed.
    self->report(self, {"a matrix operation needs all 32 lanes of its warp", "Launch whole warps, and let no lane return before it",
                        {{"is in a warp that lacks some", self->site, blockIdx, threadIdx}}});
  }
  return (const T* const*)self->offers;
}
inline void kiln_part_lanes() { kiln_wait(kiln_Thread::syncwarp, 0, ~0u); }
)",
                                            {&lane_snippet, &error_channel_snippet}};

}  // namespace ops

/// The node of a value, which passes may fold into its use.
template <AnyValue X>
NodeId temporary_of(const X& value) {
  if constexpr (HostValue<X>) {
    return node_of(value);
  } else {
    return handle_of(value).place(Variable::Role::temporary);
  }
}

/// Records an operation that has effects, on values of the host or the kernel.
template <class T = void, AnyValue... Operands>
auto perform_on(const Operation& operation, SourceLocation where, const Operands&... operands) {
  Trace::current(where);
  return perform<T>(operation, {temporary_of(operands)...}, where);
}

template <class T>
Var<T*> address_of(const Var<T>& element) {
  const NodeId place = handle_of(element).place();
  return Var<T*>(FromNode{Trace::current().apply(ops::address, pointer_to<T>, {place})});
}

/// This thread's place in its block, with the axes flattened.
inline Var<int> thread_rank(SourceLocation where = {}) {
  return thread_property<int>(ops::thread_rank, where);
}

/// Throws a `TraceError` at the user's line unless `holds`.
inline void demand(bool holds, SourceLocation where, Pieces message) {
  const Trace& trace = Trace::current(where);
  if (!holds) fail<TraceError>(trace.where(), message);
}

/// As in "16 x 64".
inline std::string describe_matrix(int rows, int columns) { return concat({rows, " x ", columns}); }

}  // namespace kiln::detail
