// The one list of the tree's operations. codegen/spellings.hpp says how each is printed.
//
// Define KILN_OP(name, typing, operands, category, uniformity, effects, ...) and include this. The
// columns are the fields of `OpInfo`, in ast/operation_info.hpp.

// clang-format off
// Leaves and calls. Their attributes are `Bits`, `VariableRef` and `Callee`.
KILN_OP(constant, free, 0,   plain, grid,     none)
KILN_OP(variable, free, 0,   plain, operands, none)
KILN_OP(call,     free, any, plain, thread,   reads | writes)

// Places. `element` takes a pointer or an array, then an index, an extent and a stride for each
// axis, until `lower_elements` makes it an `index`. `member` has a `FieldIndex`. Only a `load`
// reads a place in memory.
KILN_OP(element, free, any, plain, operands, none)
KILN_OP(index,   free, 2,   plain, operands, none)
KILN_OP(member,  free, 1,   plain, operands, none)
KILN_OP(address, free, 1,   plain, operands, none)
KILN_OP(load,    free, 1,   plain, operands, reads)

// Conversions and aggregates. `implicit_cast` is one that the user did not write, and enters the
// tree as a `cast`. Unlike a cast, `address_bits` says that nothing is reached through the pointer.
KILN_OP(cast,          free,       1,   plain, operands, none)
KILN_OP(implicit_cast, converting, 1,   plain, operands, none)
KILN_OP(bit_cast,      free,       1,   plain, operands, none)
KILN_OP(address_bits,  free,       1,   plain, operands, none)
KILN_OP(from_bits,     free,       1,   plain, operands, none)
KILN_OP(to_fp8,        free,       3,   plain, operands, none)
KILN_OP(construct,     free,       any, plain, operands, none)
KILN_OP(initializer,   statement,  any, plain, operands, none)

// C++'s operators.
KILN_OP(negate,        promoting,  1, plain,    operands, none)
KILN_OP(bit_not,       promoting,  1, plain,    operands, none)
KILN_OP(logical_not,   converting, 1, plain,    operands, none)
KILN_OP(add,           arithmetic, 2, plain,    operands, none)
KILN_OP(subtract,      arithmetic, 2, plain,    operands, none)
KILN_OP(multiply,      arithmetic, 2, plain,    operands, none)
KILN_OP(divide,        arithmetic, 2, division, operands, none)
KILN_OP(modulo,        arithmetic, 2, division, operands, none)
KILN_OP(shift_left,    promoting,  2, plain,    operands, none)
KILN_OP(shift_right,   promoting,  2, plain,    operands, none)
KILN_OP(bit_and,       arithmetic, 2, plain,    operands, none)
KILN_OP(bit_xor,       arithmetic, 2, plain,    operands, none)
KILN_OP(bit_or,        arithmetic, 2, plain,    operands, none)
KILN_OP(less,          comparison, 2, plain,    operands, none)
KILN_OP(less_equal,    comparison, 2, plain,    operands, none)
KILN_OP(greater,       comparison, 2, plain,    operands, none)
KILN_OP(greater_equal, comparison, 2, plain,    operands, none)
KILN_OP(equal,         comparison, 2, plain,    operands, none)
KILN_OP(not_equal,     comparison, 2, plain,    operands, none)
KILN_OP(logical_and,   converting, 2, plain,    operands, none)
KILN_OP(logical_or,    converting, 2, plain,    operands, none)
KILN_OP(select,        free,       3, plain,    operands, none)
KILN_OP(min,           arithmetic, 2, plain,    operands, none)
KILN_OP(max,           arithmetic, 2, plain,    operands, none)

// Math. Those with two results give them as one value, and so have no effects.
#define KILN_REAL(name, count) KILN_OP(name, real, count, library, operands, none)
#define KILN_TEST(name, count) KILN_OP(name, test, count, plain, operands, none)
#define KILN_FREE(name, count) KILN_OP(name, free, count, library, operands, none)
#define KILN_FAST(name, count) KILN_OP(fast_##name, real, count, plain, operands, none)
#define KILN_COMPLEX(name, ...) KILN_OP(complex_##name, free, any, library, operands, none)
KILN_STANDARD_MATH(KILN_REAL) KILN_C_LIBRARY_MATH(KILN_REAL) KILN_SPECIAL_MATH(KILN_REAL)
KILN_FLOAT_TESTS(KILN_TEST) KILN_FAST_MATH(KILN_FAST) KILN_FAST(divide, 2)
KILN_REAL(nextafter, 2)
KILN_OP(fma, real, 3, plain, operands, none)
KILN_OP(half_fma, converting, 3, plain, operands, none)
KILN_FREE(ldexp, 2) KILN_FREE(scalbn, 2) KILN_FREE(ilogb, 1) KILN_FREE(jn, 2) KILN_FREE(yn, 2)
KILN_FREE(frexp, 1) KILN_FREE(modf, 1) KILN_FREE(remquo, 2)
KILN_FREE(sincos, 1) KILN_FREE(sincospi, 1) KILN_FREE(polar, 2)
KILN_OP(fast_sincos, free, 1, plain, operands, none)
KILN_OP(complex,     free, 2, plain, operands, none)
KILN_OP(real_part,   free, 1, plain, operands, none)
KILN_OP(imag_part,   free, 1, plain, operands, none)
KILN_COMPLEX_MATH(KILN_COMPLEX) KILN_COMPLEX_MEASURES(KILN_COMPLEX) KILN_COMPLEX_TESTS(KILN_COMPLEX) KILN_COMPLEX(pow)
#undef KILN_COMPLEX
#undef KILN_FAST
#undef KILN_FREE
#undef KILN_TEST
#undef KILN_REAL
#define KILN_FUNCTION(name, category, ...) KILN_OP(name, free, any, category, operands, none)
#include <kiln/ast/function_list.hpp>

// Where a thread is. The first eight have an `Axis`. The narrow ones are `int`s, for a program
// whose `most_threads` allows that.
KILN_OP(thread_idx,           free, 0, position, thread, none)
KILN_OP(block_idx,            free, 0, position, block,  none)
KILN_OP(block_dim,            free, 0, position, grid,   none)
KILN_OP(grid_dim,             free, 0, position, grid,   none)
KILN_OP(global_id,            free, 0, position, thread, none, .feature = "global_id or grid_stride")
KILN_OP(global_size,          free, 0, position, grid,   none)
KILN_OP(narrow_global_id,     free, 0, position, thread, none)
KILN_OP(narrow_global_size,   free, 0, position, grid,   none)
KILN_OP(thread_rank,          free, 0, position, thread, none)
KILN_OP(block_threads,        free, 0, position, grid,   none)
KILN_OP(lane_id,              free, 0, position, thread, none)
KILN_OP(lanemask_eq,          free, 0, position, thread, none)
KILN_OP(lanemask_lt,          free, 0, position, thread, none)
KILN_OP(lanemask_le,          free, 0, position, thread, none)
KILN_OP(lanemask_gt,          free, 0, position, thread, none)
KILN_OP(lanemask_ge,          free, 0, position, thread, none)
KILN_OP(warpgroup_id,         free, 0, position, warp,   writes)
KILN_OP(cluster_rank,         free, 0, position, block,  none, .arch = {90})
KILN_OP(dynamic_shared_bytes, free, 0, position, grid,   none)

// Barriers and fences. A fence has a `Fence`. `ordering_fence` is not sequentially consistent.
KILN_OP(syncthreads,       statement, 0, block_barrier,     block,  waiting)
KILN_OP(syncthreads_count, free,      1, block_barrier,     block,  waiting)
KILN_OP(syncthreads_and,   test,      1, block_barrier,     block,  waiting)
KILN_OP(syncthreads_or,    test,      1, block_barrier,     block,  waiting)
KILN_OP(cluster_sync,      statement, 0, block_barrier,     block,  meeting, .arch = {90})
KILN_OP(syncwarp,          statement, 1, warp_barrier,      warp,   waiting)
KILN_OP(warpgroup_sync,    statement, 0, warpgroup_barrier, warp,   meeting)
KILN_OP(grid_sync,         statement, 0, grid_barrier,      grid,   waiting | cooperates)
KILN_OP(fence,             statement, 0, fence,             thread, communicates | acquires)
KILN_OP(ordering_fence,    statement, 0, fence,             thread, communicates | acquires, .feature = "fence")
KILN_OP(nanosleep,         statement, 1, inert,             thread, writes | acquires)

// Warp operations. Each takes a mask of lanes first. The shuffles take a value, a lane from 0 to 31
// and a width, and those that end in `_any` take any integer for the lane.
KILN_OP(active_mask,   free, 0, plain, thread, waiting)
KILN_OP(ballot,        free, 2, vote,  warp,   waiting)
KILN_OP(warp_any,      test, 2, vote,  warp,   waiting)
KILN_OP(warp_all,      test, 2, vote,  warp,   waiting)
KILN_OP(warp_uniform,  test, 2, vote,  warp,   waiting)
KILN_OP(match_all,     free, 2, vote,  warp,   waiting)
KILN_OP(match_any,     free, 2, plain, thread, waiting)
KILN_OP(shfl,          free, 4, plain, thread, waiting)
KILN_OP(shfl_up,       free, 4, plain, thread, waiting)
KILN_OP(shfl_down,     free, 4, plain, thread, waiting)
KILN_OP(shfl_xor,      free, 4, plain, thread, waiting)
KILN_OP(shfl_up_any,   free, 4, plain, thread, waiting, .feature = "shfl_up")
KILN_OP(shfl_down_any, free, 4, plain, thread, waiting, .feature = "shfl_down")
KILN_OP(shfl_xor_any,  free, 4, plain, thread, waiting, .feature = "shfl_xor")

// Reductions of a whole warp's 32-bit integers, which `lower_collectives` makes.
KILN_OP(redux_add, free, 1, plain, warp, waiting)
KILN_OP(redux_min, free, 1, plain, warp, waiting)
KILN_OP(redux_max, free, 1, plain, warp, waiting)

// Reductions and scans, until `lower_collectives`. Each has a `Collective`, and takes a mask of
// lanes and a value. The exclusive scan also takes a first value. `outline_combiners` adds a call.
KILN_OP(warp_reduce,          free, any, collective, warp,   waiting)
KILN_OP(warp_scan,            free, any, collective, thread, waiting)
KILN_OP(block_reduce,         free, any, collective, block,  waiting)
KILN_OP(block_scan,           free, any, collective, thread, waiting)
KILN_OP(block_exclusive_scan, free, any, collective, thread, waiting)

// Atomics take an address first, and have `AtomicOptions`. `lower_atomics` makes fences of their
// order and an operand of their scope, and brings in the cheaper `atomic_acquire` and
// `native_atomic_add`.
KILN_OP(atomic_load,       free,      any, atomic_load,   thread, atomic)
KILN_OP(atomic_store,      statement, any, atomic_store,  thread, atomic)
KILN_OP(atomic_exch,       free,      any, atomic_swap,   thread, atomic)
KILN_OP(atomic_cas,        free,      any, atomic_update, thread, atomic)
KILN_OP(wide_atomic_cas,   free,      any, atomic_update, thread, atomic, .arch = {90}, .feature = "atomic_cas of 16 bytes")
KILN_OP(atomic_add,        free,      any, atomic_update, thread, atomic)
KILN_OP(atomic_sub,        free,      any, atomic_update, thread, atomic)
KILN_OP(atomic_xor,        free,      any, atomic_update, thread, atomic)
KILN_OP(atomic_inc,        free,      any, atomic_update, thread, atomic)
KILN_OP(atomic_dec,        free,      any, atomic_update, thread, atomic)
KILN_OP(atomic_min,        free,      any, atomic_bound,  thread, atomic)
KILN_OP(atomic_max,        free,      any, atomic_bound,  thread, atomic)
KILN_OP(atomic_nanmin,     free,      any, atomic_bound,  thread, atomic)
KILN_OP(atomic_nanmax,     free,      any, atomic_bound,  thread, atomic)
KILN_OP(atomic_and,        free,      any, atomic_bound,  thread, atomic)
KILN_OP(atomic_or,         free,      any, atomic_bound,  thread, atomic)
KILN_OP(atomic_acquire,    free,      any, atomic_load,   thread, atomic | acquires)
KILN_OP(native_atomic_add, free,      2,   atomic_update, thread, atomic, .feature = "atomic_add")

// Loads and stores with a hint for the caches. They take an address first, and from `mark_global_hints`
// on may take `true` last.
KILN_OP(ldca, free,      any, read,  thread, reads)
KILN_OP(ldcg, free,      any, read,  thread, reads)
KILN_OP(ldcs, free,      any, read,  thread, reads)
KILN_OP(ldlu, free,      any, read,  thread, reads)
KILN_OP(ldcv, free,      any, read,  thread, reads | communicates)
KILN_OP(stwb, statement, any, write, thread, writes)
KILN_OP(stcg, statement, any, write, thread, writes)
KILN_OP(stcs, statement, any, write, thread, writes)
KILN_OP(stwt, statement, any, write, thread, writes)
KILN_OP(volatile_load,  free,      1, atomic_load,  thread, atomic)
KILN_OP(volatile_store, statement, 2, atomic_store, thread, atomic)

// For microbenchmarks. `conceal` takes a value, and whether to hide even that lanes agree on it.
// From `fence_timed_regions` on, `start_timing` takes the number of its region. `stop_timing` takes
// that number, the start, and the values to wait for. `note_cycles` takes an address and a count.
KILN_OP(keep,         statement, 1,   inert,  thread,   writes)
KILN_OP(conceal,      free,      2,   inert,  operands, writes)
KILN_OP(cycle_count,  free,      0,   inert,  thread,   writes)
KILN_OP(global_timer, free,      0,   inert,  thread,   writes)
KILN_OP(sm_id,        free,      0,   inert,  thread,   writes)
KILN_OP(start_timing, free,      1,   opaque, thread,   atomic | acquires)
KILN_OP(stop_timing,  free,      any, opaque, thread,   atomic | acquires)
KILN_OP(note_cycles,  statement, 2,   opaque, thread,   writes | escapes)

// Errors. `require` takes a condition, the number of a site, and two values for the site's message.
// It may have the `VariableRef` of a pointer that it guards. `check` is a `require` that
// runs only if checks are on.
KILN_OP(require,       statement, 4, requirement, thread, failing)
KILN_OP(require_shape, statement, 4, requirement, thread, failing)
KILN_OP(check,         statement, 4, plain,       thread, failing)

// Only in a recorded program. Two statements share this node, and between them the kernel must not
// write to the captured view whose pointer it takes.
KILN_OP(unchanged, statement, 1, plain, thread, reads)

// The heap, and text. `number_text` and `print` have an `InlineCode`.
KILN_OP(allocate,    free,      1,   plain,  thread,   failing, .feature = "heap_array")
KILN_OP(allocated,   free,      1,   plain,  thread,   none)
KILN_OP(truth_text,  free,      1,   plain,  operands, none)
KILN_OP(number_text, free,      1,   plain,  operands, none)
KILN_OP(print,       statement, any, opaque, thread,   writes | escapes)
KILN_OP(breakpoint,  statement, 0,   opaque, thread,   writes)

// Code that kiln cannot see into. Each has an `InlineCode`. A raw node has the effects that its
// author has not ruled out.
KILN_OP(raw,              free, any, opaque,       thread, none)
KILN_OP(external_call,    free, any, opaque,       thread, unknown)
KILN_OP(cooperative_call, free, any, grid_barrier, thread, unknown | cooperates)

// Asynchronous copies (cp.async), clusters and mbarriers.
KILN_OP(part_index,      free,      2, plain,         operands, none)
KILN_OP(copy_async,      statement, 4, opaque,        thread,   writes | escapes, .arch = {80}, .last_wait = Op::finish_copies)
KILN_OP(commit_copies,   statement, 0, opaque,        thread,   writes, .arch = {80})
KILN_OP(wait_copies,     statement, 1, plain,         thread,   communicates, .arch = {80})
KILN_OP(cluster_shared,  free,      2, plain,         operands, none, .arch = {90}, .last_wait = Op::leave_cluster)
KILN_OP(barrier_init,    statement, 2, opaque,        thread,   writes | convergent, .arch = {90}, .feature = "Barrier")
KILN_OP(barrier_publish, statement, 0, opaque,        thread,   writes | convergent, .arch = {90}, .feature = "Barrier")
KILN_OP(expect_bytes,    statement, 2, opaque,        thread,   writes | convergent, .arch = {90}, .feature = "Barrier")
KILN_OP(expect_copies,   statement, 1, opaque,        thread,   writes | convergent, .arch = {90}, .feature = "Barrier")
KILN_OP(arrive,          statement, 1, atomic_update, thread,   writes | convergent, .arch = {90}, .feature = "Barrier")
KILN_OP(arrive_at,       statement, 2, atomic_update, thread,   writes | convergent, .arch = {90}, .feature = "Barrier", .last_wait = Op::leave_cluster)
KILN_OP(has_ended,       test,      2, atomic_load,   thread,   communicates | convergent, .arch = {90}, .feature = "Barrier")

// TMA. Its copies count as waits, so that the CPU device knows their lines and can report on them.
KILN_OP(map_extent,    free,      2,  plain,  operands, none)
KILN_OP(prefetch_map,  statement, 1,  opaque, thread,   writes, .arch = {90}, .feature = "tma_load")
KILN_OP(tma_load,      statement, 12, plain,  thread,   meeting, .arch = {90})
KILN_OP(tma_multicast, statement, 12, plain,  thread,   meeting, .arch = {90}, .feature = "tma_load", .last_wait = Op::leave_cluster)
KILN_OP(tma_store,     statement, 10, plain,  thread,   meeting | escapes, .arch = {90}, .last_wait = Op::tma_finish)
KILN_OP(tma_commit,    statement, 0,  opaque, thread,   writes, .arch = {90}, .feature = "tma_store")
KILN_OP(wait_stores,   statement, 1,  plain,  thread,   communicates, .arch = {90})
KILN_OP(async_fence,   statement, 0,  opaque, thread,   writes, .arch = {90})

// Programmatic dependent launch: a kernel with this may start as the one before it in its stream ends, and waits for that here.
KILN_OP(await_prior_grid, statement, 0, opaque, thread, writes, .arch = {90})

// Tensor cores, a warp at a time (mma.sync).
KILN_OP(store_pair,          statement, 3, opaque, thread, writes)
KILN_OP(store_half_pair,     statement, 3, opaque, thread, writes)
KILN_OP(store_bfloat16_pair, statement, 3, opaque, thread, writes)
KILN_OP(ldmatrix,            statement, 5, plain,  thread, lockstep, .arch = {75})
KILN_OP(mma_f16,             statement, 3, plain,  thread, lockstep, .arch = {75}, .feature = "mma on f16")
KILN_OP(mma_bf16,            statement, 3, plain,  thread, lockstep, .arch = {80}, .feature = "mma on bf16")
KILN_OP(mma_tf32,            statement, 3, plain,  thread, lockstep, .arch = {80}, .feature = "mma on tf32")
KILN_OP(mma_s8,              statement, 3, plain,  thread, lockstep, .arch = {80}, .feature = "mma on s8")
KILN_OP(mma_u8,              statement, 3, plain,  thread, lockstep, .arch = {80}, .feature = "mma on u8")
KILN_OP(mma_f64,             statement, 3, plain,  thread, lockstep, .arch = {80}, .feature = "mma on f64")

// Tensor cores, a warpgroup at a time (wgmma). The two products have an `InlineCode`.
KILN_OP(release_registers,    statement, 1, opaque, thread,   writes | convergent, .arch = {90, 'a'})
KILN_OP(claim_registers,      statement, 1, opaque, thread,   writes | convergent, .arch = {90, 'a'})
KILN_OP(describe_tile,        free,      3, plain,  operands, reads | convergent, .arch = {90, 'a'}, .feature = "warpgroup_mma")
KILN_OP(pin_registers,        statement, 2, opaque, thread,   writes | convergent, .arch = {90, 'a'}, .feature = "warpgroup_mma")
KILN_OP(wgmma_start,          statement, 0, opaque, thread,   writes | convergent | warp_wide, .arch = {90, 'a'}, .feature = "warpgroup_mma")
KILN_OP(wgmma,                statement, 4, opaque, thread,   writes | convergent, .arch = {90, 'a'}, .feature = "warpgroup_mma")
KILN_OP(wgmma_from_registers, statement, 4, plain,  thread,   meeting, .arch = {90, 'a'}, .feature = "warpgroup_mma")
KILN_OP(wgmma_commit,         statement, 0, opaque, thread,   writes | convergent, .arch = {90, 'a'}, .feature = "warpgroup_mma")
KILN_OP(wgmma_wait,           statement, 1, opaque, thread,   writes | convergent, .arch = {90, 'a'}, .feature = "warpgroup_mma")

// Tiles, which tile/compiler/ lowers. An access takes a pointer, then a corner, an extent and a stride for each of three
// axes, and last the padding or the tile. `permute_tile` takes a tile and, for each axis of its result, the tile's.
// `mma_tile` takes c, a and b, and gives the new c.
KILN_OP(load_tile,    free,      11, tile, block, reads)
KILN_OP(store_tile,   statement, 11, tile, block, writes)
KILN_OP(add_tile,     statement, 11, tile, block, reads | writes)
KILN_OP(iota_tile,    free,      0,  tile, block, none)
KILN_OP(permute_tile, free,      4,  tile, block, none)
KILN_OP(reshape_tile, free,      1,  tile, block, none)
KILN_OP(mma_tile,     free,      3,  tile, block, none)

// These three have `RegionInputs`. `map_tile` takes tiles, which broadcast. The others take a tile, the identity, a bit
// for each axis that they go along, and whether the region commutes. A reduction keeps its axes, with an extent of 1.
KILN_OP(map_tile,    free,      any, tile,  block,  writes)
KILN_OP(reduce_tile, free,      4,   tile,  block,  writes)
KILN_OP(scan_tile,   free,      4,   tile,  block,  writes)
KILN_OP(yield,       statement, 1,   inert, thread, writes)

// What tiles are lowered to. The masked accesses take an address, whether it is to be accessed, and a value: for the
// load that is its result otherwise, and is followed by whether the memory never changes. `widen` takes an array and an index.
// The turns take the number of a warpgroup, and only order instructions.
KILN_OP(masked_load,  free,      any, read,  thread,   reads)
KILN_OP(masked_store, statement, any, write, thread,   writes)
KILN_OP(prefetch,     statement, 1,   inert, thread,   writes)
KILN_OP(await_turn,   statement, 1,   inert, thread,   writes | convergent)
KILN_OP(pass_turn,    statement, 1,   inert, thread,   writes | convergent)
KILN_OP(widen,        free,      2,   plain, thread,   reads)

// Only passes make the rest. These are from `lower_elements`, `guard_arithmetic` and `pack_pixels`,
KILN_OP(checked_index,   free, 3, plain, operands, reads | raises)
KILN_OP(checked_divisor, free, 2, plain, operands, reads | raises)
KILN_OP(safe_divide,     free, 2, plain, operands, none)
KILN_OP(safe_modulo,     free, 2, plain, operands, none)
KILN_OP(narrow_divide,   free, 2, plain, operands, none)
KILN_OP(narrow_modulo,   free, 2, plain, operands, none)
KILN_OP(to_integer,      free, 1, plain, operands, none)
KILN_OP(to_wide_integer, free, 1, plain, operands, none)
KILN_OP(to_bytes,        free, 4, plain, operands, none)

// these from `guard_recursion`,
KILN_OP(note_stack,  statement, 0, inert, thread, failing)
KILN_OP(lacks_stack, test,      3, inert, thread, failing)
KILN_OP(no_result,   free,      0, plain, grid,   none)

// these from `contain_failures`,
KILN_OP(go_on,         statement, 0, inert, thread, failing)
KILN_OP(confine,       free,      2, plain, thread, reads)
KILN_OP(strays,        free,      0, plain, thread, reads)
KILN_OP(is_sound,      test,      0, plain, thread, reads)
KILN_OP(may_read,      test,      3, plain, thread, reads)
KILN_OP(may_write,     test,      3, plain, thread, reads)
KILN_OP(zero,          free,      0, plain, grid,   none)
KILN_OP(guarded_read,  free,      2, plain, thread, reads)
KILN_OP(guarded_place, free,      2, plain, thread, reads)

// these from `guard_waits` and `add_last_waits`,
KILN_OP(watch,         statement, 0, inert, thread, raises)
KILN_OP(at_site,       free,      2, inert, thread, writes)
KILN_OP(spin,          statement, 3, inert, thread, waits)
KILN_OP(changing,      free,      1, inert, thread, writes)
KILN_OP(poll,          statement, 1, inert, thread, raises)
KILN_OP(gives_up,      test,      3, inert, thread, raises)
KILN_OP(may_count,     test,      3, inert, thread, raises)
KILN_OP(rejoin,        statement, 0, inert, thread, writes)
KILN_OP(end_thread,    statement, 0, inert, thread, raises)
KILN_OP(join_grid,     statement, 0, inert, thread, cooperates)
KILN_OP(watch_grid,    statement, 0, inert, thread, raises | cooperates)
KILN_OP(leave_grid,    statement, 0, inert, thread, writes)
KILN_OP(join_cluster,  statement, 0, inert, thread, writes)
KILN_OP(leave_cluster, statement, 0, inert, thread, writes)
KILN_OP(finish_copies, statement, 0, inert, thread, writes)
KILN_OP(tma_finish,    statement, 0, inert, thread, writes)

// these from the passes of ast/cpu/. `lockstep` to `versions` last only from one pass to another. `attempt` is the
// condition of a branch whose other arm runs if a check in the first fails. Those on all threads take
// arrays with an element for each, and codegen/cpu/ says what all the operands are.
KILN_OP(lockstep,          statement, 0,   plain,    block,  waiting)
KILN_OP(any_thread,        test,      1,   plain,    block,  waiting)
KILN_OP(segment,           statement, 1,   inert,    thread, writes)
KILN_OP(versions,          test,      0,   inert,    thread, writes)
KILN_OP(attempt,           test,      0,   inert,    thread, writes)
KILN_OP(left_operand,      free,      0,   plain,    thread, none)
KILN_OP(right_operand,     free,      0,   plain,    thread, none)
KILN_OP(run_threads,       free,      0,   position, block,  none)
KILN_OP(enter_block,       statement, 1,   inert,    block,  writes)
KILN_OP(mark_ended,        statement, 1,   inert,    thread, writes)
KILN_OP(skip_threads,      free,      3,   plain,    block,  reads)
KILN_OP(have_all_ended,    test,      0,   plain,    block,  reads)
KILN_OP(report_failure,    statement, 3,   inert,    thread, failing)
KILN_OP(ballot_all,        statement, 3,   opaque,   block,  reads | writes)
KILN_OP(shuffle_all,       statement, 6,   opaque,   block,  reads | writes)
KILN_OP(warp_reduce_all,   statement, 5,   opaque,   block,  reads | writes)
KILN_OP(warp_scan_all,     statement, 5,   opaque,   block,  reads | writes)
KILN_OP(block_reduce_all,  free,      3,   opaque,   block,  reads | writes)
KILN_OP(block_scan_all,    statement, 5,   opaque,   block,  reads | writes)
KILN_OP(deferred_add,      statement, 2,   opaque,   thread, reads | writes)
KILN_OP(count_trips,       free,      3,   plain,    operands, none)

// and these from `sanitize`, for the race checker.
KILN_OP(checker_use,            free,      3, inert, thread, reads)
KILN_OP(checker_point,          statement, 4, inert, thread, writes)
KILN_OP(checker_start,          statement, 2, inert, thread, raises)
KILN_OP(checker_leave,          statement, 0, inert, thread, writes)
KILN_OP(checker_finish,         statement, 0, inert, thread, writes)
KILN_OP(checker_share,          statement, 2, inert, thread, writes)
KILN_OP(checker_forget,         statement, 2, inert, thread, writes)
KILN_OP(checker_fence,          statement, 1, inert, thread, writes)
KILN_OP(checker_acquire,        statement, 2, inert, thread, writes)
KILN_OP(checker_arrive,         statement, 0, inert, thread, writes)
KILN_OP(checker_pass_block,     statement, 0, inert, thread, writes)
KILN_OP(checker_pass_warp,      statement, 0, inert, thread, writes)
KILN_OP(checker_join_warpgroup, statement, 0, inert, thread, writes)
KILN_OP(checker_pass_grid,      statement, 0, inert, thread, writes)

#undef KILN_OP
    // clang-format on
