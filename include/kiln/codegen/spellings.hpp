// How each operation and each of kiln's own types is printed. One spelling serves both devices: its
// snippet has a definition for each.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include <kiln/ast/tree.hpp>
#include <kiln/codegen/cpu/all_threads.hpp>
#include <kiln/codegen/cpu/checker.hpp>
#include <kiln/codegen/cpu/loops.hpp>
#include <kiln/codegen/prelude/complex.hpp>
#include <kiln/codegen/prelude/memory.hpp>
#include <kiln/codegen/prelude/print.hpp>
#include <kiln/codegen/prelude/tensor_cores.hpp>
#include <kiln/codegen/prelude/tiles.hpp>
#include <kiln/codegen/prelude/timing.hpp>

namespace kiln::detail {

/// How tightly a spelling binds, as in C++.
enum class Precedence : std::uint8_t {
  any,
  conditional,
  logical_or,
  logical_and,
  bit_or,
  bit_xor,
  bit_and,
  equality,
  relational,
  shift,
  additive,
  multiplicative,
  prefix,
  postfix
};

struct Spelling {
  Op op;
  /// CUDA C++, in which `$0` to `$9` and `${10}` are operands, `$*` is all of them, `$T` is the
  /// node's type, `$f` is "f" if the first operand is a `float`, `$a` is the node's axis, `$s` and
  /// `$S` are the suffix and the number of its fence's scope, and `$$` is a dollar sign. It is
  /// empty if the node's attribute gives the text, or if a pass replaces the operation.
  SourceText text{};
  const Snippet* needs = nullptr;
  Precedence precedence = Precedence::postfix;
  SourceText compound{};  ///< The assignment that does the same to its left side, if there is one.
};

namespace snippets {

// clang-format off
#define KILN_INFIX(op, symbol, precedence) {Op::op, "$0 " #symbol " $1", nullptr, Precedence::precedence}
#define KILN_UPDATING(op, symbol, precedence) {Op::op, "$0 " #symbol " $1", nullptr, Precedence::precedence, #symbol "="}
/// A call of the prelude's function of the same name.
#define KILN_PRELUDE(op, needs) {Op::op, "kiln_" #op "($*)", &needs}
#define KILN_OWN(op) KILN_PRELUDE(op, op##_snippet)
#define KILN_C_MATH(name, count) {Op::name, #name "$f($*)", &c_library},
#define KILN_SPECIAL(name, count) {Op::name, #name "$f($*)", &special},
#define KILN_TEST(name, count) {Op::name, #name "($0)", &c_library},
#define KILN_FAST(name, count) {Op::fast_##name, "__" #name "f($*)", &fast_snippet},
#define KILN_COMPLEX(name, group) {Op::complex_##name, "kiln_c" #name "($*)", &complex_##group},
#define KILN_COMPLEX_TEST(name, join) KILN_COMPLEX(name, parts)
#define KILN_SHUFFLE(op) {Op::op, "__" #op "_sync($*)", &op##_snippet}
#define KILN_CHECKER(name) {Op::checker_##name, "kiln_check(" #name "($*))", &checker_snippet}

inline constexpr Spelling spellings[] = {
  {Op::constant, {}, nullptr, Precedence::prefix}, {Op::variable}, {Op::call}, {Op::element}, {Op::member},
  {Op::index,        "$0[$1]"},
  {Op::load,         "$0"},
  {Op::address,      "&$0",           nullptr, Precedence::prefix},
  {Op::cast,         "($T)$0",        nullptr, Precedence::prefix},
  {Op::address_bits, "(long long)$0", nullptr, Precedence::prefix},
  {Op::implicit_cast}, {Op::unchanged},
  {Op::bit_cast,     "kiln_bit_cast<$T>($0)", &bit_cast_snippet},
  {Op::from_bits,    "$T::from_bits($0)"},
  {Op::to_fp8,       "$T($*)"},
  {Op::construct,    "$T{$*}"},
  {Op::initializer,  "{$*}"},

  {Op::negate,      "-$0", nullptr, Precedence::prefix},
  {Op::bit_not,     "~$0", nullptr, Precedence::prefix},
  {Op::logical_not, "!$0", nullptr, Precedence::prefix},
  KILN_UPDATING(multiply, *, multiplicative), KILN_UPDATING(divide, /, multiplicative), KILN_UPDATING(modulo, %, multiplicative),
  KILN_UPDATING(add, +, additive), KILN_UPDATING(subtract, -, additive),
  KILN_UPDATING(shift_left, <<, shift), KILN_UPDATING(shift_right, >>, shift),
  KILN_INFIX(less, <, relational), KILN_INFIX(less_equal, <=, relational),
  KILN_INFIX(greater, >, relational), KILN_INFIX(greater_equal, >=, relational),
  KILN_INFIX(equal, ==, equality), KILN_INFIX(not_equal, !=, equality),
  KILN_UPDATING(bit_and, &, bit_and), KILN_UPDATING(bit_xor, ^, bit_xor), KILN_UPDATING(bit_or, |, bit_or),
  KILN_INFIX(logical_and, &&, logical_and), KILN_INFIX(logical_or, ||, logical_or),
  {Op::select, "$0 ? $1 : $2", nullptr, Precedence::conditional},
  {Op::min,    "min($0, $1)",  &min_max_snippet},
  {Op::max,    "max($0, $1)",  &min_max_snippet},

  KILN_STANDARD_MATH(KILN_C_MATH) KILN_C_LIBRARY_MATH(KILN_C_MATH) KILN_SPECIAL_MATH(KILN_SPECIAL)
  KILN_FLOAT_TESTS(KILN_TEST) KILN_FAST_MATH(KILN_FAST)
  {Op::fma, "fma$f($*)", &exact_math},
  KILN_C_MATH(nextafter, 2) KILN_C_MATH(ldexp, 2) KILN_C_MATH(scalbn, 2) KILN_C_MATH(ilogb, 1)
  {Op::fast_divide, "__fdividef($*)", &fast_snippet},
  {Op::half_fma,    "fma($*)"},
  {Op::jn,          "jn$f($1, $0)",   &c_library},
  {Op::yn,          "yn$f($1, $0)",   &c_library},
  KILN_PRELUDE(frexp, frexp_pair), KILN_PRELUDE(modf, modf_pair), KILN_PRELUDE(remquo, remquo_pair),
  KILN_PRELUDE(sincos, sincos_pair), KILN_PRELUDE(sincospi, sincospi_pair), KILN_OWN(fast_sincos),
  {Op::complex, "$T($*)"}, {Op::real_part, "$0.real"}, {Op::imag_part, "$0.imag"}, KILN_PRELUDE(polar, complex_parts),
  KILN_COMPLEX_MATH(KILN_COMPLEX) KILN_COMPLEX_MEASURES(KILN_COMPLEX) KILN_COMPLEX_TESTS(KILN_COMPLEX_TEST) KILN_COMPLEX(pow, powers)
#define KILN_FUNCTION(name, ...) KILN_OWN(name),
#include <kiln/ast/function_list.hpp>

  {Op::thread_idx,         "(int)threadIdx.$a", nullptr, Precedence::prefix},
  {Op::block_idx,          "(int)blockIdx.$a",  nullptr, Precedence::prefix},
  {Op::block_dim,          "(int)blockDim.$a",  nullptr, Precedence::prefix},
  {Op::grid_dim,           "(int)gridDim.$a",   nullptr, Precedence::prefix},
  {Op::global_id,          "(long long)blockIdx.$a * blockDim.$a + threadIdx.$a", nullptr, Precedence::additive},
  {Op::global_size,        "(long long)gridDim.$a * blockDim.$a", nullptr, Precedence::multiplicative},
  {Op::narrow_global_id,   "int(blockIdx.$a * blockDim.$a + threadIdx.$a)"},
  {Op::narrow_global_size, "int(gridDim.$a * blockDim.$a)"},
  KILN_PRELUDE(thread_rank, rank_snippet), KILN_PRELUDE(block_threads, rank_snippet), KILN_PRELUDE(cluster_rank, cluster_snippet),
  {Op::lane_id,              "kiln_lane()",             &lane_snippet},
  {Op::lanemask_eq,          "(1u << kiln_lane())",     &lane_snippet},
  {Op::lanemask_lt,          "(~(~0u << kiln_lane()))", &lane_snippet},
  {Op::lanemask_le,          "(~(~1u << kiln_lane()))", &lane_snippet},
  {Op::lanemask_gt,          "(~1u << kiln_lane())",    &lane_snippet},
  {Op::lanemask_ge,          "(~0u << kiln_lane())",    &lane_snippet},
  {Op::warpgroup_id,         "kiln_warpgroup()",        &warpgroup_snippet},
  {Op::dynamic_shared_bytes, "kiln_shared_bytes()",     &dynamic_shared_bytes_snippet},

  {Op::syncthreads,       "__syncthreads()",             &barrier_snippet},
  {Op::syncthreads_count, "__syncthreads_count($0)",     &barrier_snippet},
  {Op::syncthreads_and,   "bool(__syncthreads_and($0))", &barrier_snippet},
  {Op::syncthreads_or,    "bool(__syncthreads_or($0))",  &barrier_snippet},
  {Op::syncwarp,          "__syncwarp($0)",              &vote_snippet},
  {Op::fence,             "__threadfence$s()",           &fence_snippet},
  {Op::ordering_fence,    "kiln_order($S)",              &order_snippet},
  KILN_PRELUDE(cluster_sync, cluster_snippet), KILN_PRELUDE(warpgroup_sync, warpgroup_snippet), KILN_PRELUDE(grid_sync, grid_snippet),
  KILN_OWN(nanosleep),

  {Op::active_mask,   "__activemask()",          &vote_snippet},
  {Op::ballot,        "__ballot_sync($*)",       &vote_snippet},
  {Op::warp_any,      "bool(__any_sync($*))",    &vote_snippet},
  {Op::warp_all,      "bool(__all_sync($*))",    &vote_snippet},
  {Op::warp_uniform,  "bool(__uni_sync($*))",    &vote_snippet},
  {Op::shfl_up_any,   "kiln_shfl_by<true>($*)",  &any_distance_snippet},
  {Op::shfl_down_any, "kiln_shfl_by<false>($*)", &any_distance_snippet},
  {Op::shfl_xor_any,  "__shfl_xor_sync($0, $1, kiln_within_warp($2), $3)", &any_distance_snippet},
  KILN_SHUFFLE(shfl), KILN_SHUFFLE(shfl_up), KILN_SHUFFLE(shfl_down), KILN_SHUFFLE(shfl_xor),
  KILN_PRELUDE(match_any, match_snippet), KILN_PRELUDE(match_all, match_snippet),
  KILN_OWN(redux_add), KILN_OWN(redux_min), KILN_OWN(redux_max),
  {Op::warp_reduce}, {Op::warp_scan}, {Op::block_reduce}, {Op::block_scan}, {Op::block_exclusive_scan},

  KILN_PRELUDE(atomic_load, load_snippet), KILN_PRELUDE(atomic_store, store_snippet), KILN_PRELUDE(atomic_cas, cas_snippet),
  KILN_OWN(atomic_exch), KILN_OWN(atomic_add), KILN_OWN(atomic_sub), KILN_OWN(atomic_inc), KILN_OWN(atomic_dec),
  KILN_OWN(atomic_min), KILN_OWN(atomic_max), KILN_OWN(atomic_nanmin), KILN_OWN(atomic_nanmax),
  KILN_OWN(atomic_and), KILN_OWN(atomic_or), KILN_OWN(atomic_xor),
  {Op::wide_atomic_cas,   "kiln_atomic_cas($*)",        &wide_cas_snippet},
  {Op::atomic_acquire,    "kiln_atomic_load<true>($*)", &load_snippet},
  {Op::native_atomic_add, "atomicAdd($*)",              &builtin_add_snippet},
  KILN_OWN(ldca), KILN_OWN(ldcg), KILN_OWN(ldcs), KILN_OWN(ldlu), KILN_OWN(ldcv),
  KILN_OWN(stwb), KILN_OWN(stcg), KILN_OWN(stcs), KILN_OWN(stwt),
  KILN_PRELUDE(volatile_load, volatile_snippet), KILN_PRELUDE(volatile_store, volatile_snippet),

  KILN_OWN(keep),  KILN_OWN(cycle_count), KILN_OWN(global_timer), KILN_OWN(sm_id), KILN_OWN(note_cycles),
  {Op::conceal,      "kiln_conceal<$1>($0)",     &conceal_snippet},
  {Op::start_timing, "kiln_start_timing<$0>()",  &timing_snippet},
  {Op::stop_timing,  "kiln_stop_timing<$0>($*)", &timing_snippet},

  {Op::require,       "kiln_require($*, kiln_errors)",       &require_snippet},
  {Op::require_shape, "kiln_require_shape($*, kiln_errors)", &contain_snippet},
  {Op::check},
  {Op::allocate,      "$T($0, kiln_errors)",       &allocation_snippet},
  {Op::allocated,     "($T)$0.data",               nullptr, Precedence::prefix},
  {Op::truth_text,    R"($0 ? "true" : "false")",  nullptr, Precedence::conditional},
  {Op::breakpoint,    "__brkpt()",                 &breakpoint_snippet},
  {Op::number_text, {}, &number_text_snippet}, {Op::print, {}, &printf_snippet}, {Op::raw, {}, &bit_cast_snippet},
  {Op::external_call}, {Op::cooperative_call},

  KILN_OWN(part_index),
  {Op::copy_async,     "kiln_copy_async<$0>($1, $2, $3)", &async_copy_snippet},
  {Op::wait_copies,    "kiln_wait_copies<$0>()",          &async_copy_snippet},
  {Op::cluster_shared, "kiln_in_block($*)",               &cluster_snippet},
  {Op::arrive_at,      "kiln_arrive($*)",                 &mbarrier_snippet},
  KILN_PRELUDE(commit_copies, async_copy_snippet), KILN_PRELUDE(barrier_init, mbarrier_snippet), KILN_PRELUDE(barrier_publish, mbarrier_snippet),
  KILN_PRELUDE(expect_bytes, mbarrier_snippet), KILN_PRELUDE(expect_copies, mbarrier_snippet), KILN_PRELUDE(arrive, mbarrier_snippet), KILN_PRELUDE(has_ended, mbarrier_snippet),

  {Op::map_extent,    "static_cast<$T>($0.extents[$1])"},
  {Op::tma_load,      "kiln_tma_load<$0, $1, $2, ${10}>(${11}, $3, $4, $5, $6, $7, $8, $9)", &tma_snippet},
  {Op::tma_multicast, "kiln_tma_load<$0, $1, $2, ${10}>(${11}, $3, $4, $5, $6, $7, $8, $9)", &tma_snippet},
  {Op::tma_store,     "kiln_tma_store<$0, $1, $2>($3, $4, $5, $6, $7, $8, $9)",              &tma_snippet},
  {Op::wait_stores,   "kiln_tma_wait<$0>()",                                                 &tma_snippet},
  KILN_PRELUDE(prefetch_map, tma_snippet), KILN_PRELUDE(tma_commit, tma_snippet), KILN_OWN(async_fence),
  KILN_PRELUDE(await_prior_grid, dependent_launch_snippet),

  KILN_OWN(store_pair),
  {Op::store_half_pair,     "kiln_store_pair($*)", &half_pair_snippet},
  {Op::store_bfloat16_pair, "kiln_store_pair($*)", &bfloat16_pair_snippet},
  {Op::ldmatrix,            "kiln_ldmatrix<$0, $1>($2, $3, $4)", &ldmatrix_snippet},
  {Op::mma_f16, "kiln_mma($*)", &mma_f16_snippet}, {Op::mma_bf16, "kiln_mma($*)", &mma_bf16_snippet},
  {Op::mma_s8,  "kiln_mma($*)", &mma_s8_snippet},  {Op::mma_tf32, "kiln_mma($*)", &mma_tf32_snippet},
  {Op::mma_u8,  "kiln_mma($*)", &mma_u8_snippet},  {Op::mma_f64,  "kiln_mma($*)", &mma_f64_snippet},

  {Op::release_registers, "kiln_release_registers<$0>()", &warpgroup_snippet},
  {Op::claim_registers,   "kiln_claim_registers<$0>()",   &warpgroup_snippet},
  {Op::describe_tile,     "kiln_describe($*)",            &wgmma_snippet},
  {Op::pin_registers,     "kiln_pin<$0>($1)",             &wgmma_snippet},
  {Op::wgmma_wait,        "kiln_wgmma_wait<$0>()",        &wgmma_snippet},
  KILN_PRELUDE(wgmma_start, wgmma_snippet), KILN_PRELUDE(wgmma_commit, wgmma_snippet),
  {Op::wgmma, {}, &wgmma_snippet}, {Op::wgmma_from_registers, {}, &wgmma_snippet},

  {Op::load_tile}, {Op::store_tile}, {Op::add_tile}, {Op::iota_tile}, {Op::permute_tile}, {Op::reshape_tile}, {Op::mma_tile},
  {Op::map_tile}, {Op::reduce_tile}, {Op::scan_tile}, {Op::yield},
  KILN_PRELUDE(masked_load, masked_snippet), KILN_PRELUDE(masked_store, masked_snippet), KILN_OWN(prefetch), KILN_OWN(widen),
  KILN_PRELUDE(await_turn, turns_snippet), KILN_PRELUDE(pass_turn, turns_snippet),

  {Op::checked_index,   "kiln_checked($*, kiln_errors)", &checked_index_snippet},
  {Op::checked_divisor, "kiln_nonzero($*, kiln_errors)", &divisor_snippet},
  {Op::safe_divide,     "kiln_divide($*)",               &quotient_snippet},
  {Op::safe_modulo,     "kiln_remainder($*)",            &remainder_snippet},
  KILN_OWN(narrow_divide), KILN_OWN(narrow_modulo), KILN_OWN(to_bytes),
  {Op::to_integer,      "kiln_to_integer<$T>($0)",       &to_integer_snippet},
  {Op::to_wide_integer, "kiln_to_wide_integer<$T>($0)"},

  {Op::note_stack,  "kiln_errors.stack_top = kiln_stack_pointer()",        &stack_snippet},
  {Op::lacks_stack, "(kiln_errors.stack_top - kiln_stack_pointer() > $0 || $1 > $2)", &stack_snippet},
  {Op::no_result,   "{}"},

  {Op::go_on,         "kiln_go_on(kiln_errors)",         &contain_snippet},
  {Op::confine,       "kiln_confine($*, kiln_errors)",   &contain_snippet},
  {Op::strays,        "kiln_errors.strays",              &contain_snippet},
  {Op::is_sound,      "(kiln_errors.failures == 0)",     &contain_snippet},
  {Op::may_read,      "kiln_may_read($*, kiln_errors)",  &contain_snippet},
  {Op::may_write,     "kiln_may_write($*, kiln_errors)", &contain_snippet},
  {Op::zero,          "kiln_zero<$T>()",                 &contain_snippet},
  {Op::guarded_read,  "kiln_Guard<$T const>{kiln_errors.strays, $*, kiln_errors}.read()", &contain_snippet},
  {Op::guarded_place, "kiln_Guard<$T>{kiln_errors.strays, $*, kiln_errors}",              &contain_snippet},

  {Op::watch,         "kiln_watch(kiln_errors)",        &watch_snippet},
  {Op::at_site,       "(kiln_at($0), $1)",              &watch_snippet},
  {Op::poll,          "kiln_poll($0, kiln_errors)",     &poll_snippet},
  {Op::gives_up,      "kiln_gives_up($*, kiln_errors)", &give_up_snippet},
  {Op::may_count,     "(kiln_errors.failures == 0 || kiln_trips<unsigned long long>($*) < kiln_most_failures)", &give_up_snippet},
  {Op::rejoin,        "__syncwarp()",                   &give_up_snippet},
  {Op::end_thread,    "kiln_exit(kiln_errors)",         &exit_snippet},
  {Op::join_grid,     "kiln_join_grid(kiln_counts)",    &grid_snippet},
  {Op::watch_grid,    "kiln_join_grid(kiln_counts, kiln_errors.claim)", &grid_snippet},
  {Op::finish_copies, "kiln_commit_copies(), kiln_wait_copies<0>()",    &async_copy_snippet},
  {Op::tma_finish,    "kiln_tma_wait<0>()",             &tma_snippet},
  KILN_PRELUDE(spin, watch_snippet), KILN_PRELUDE(changing, watch_snippet), KILN_PRELUDE(leave_grid, grid_snippet),
  KILN_PRELUDE(join_cluster, cluster_exit_snippet), KILN_PRELUDE(leave_cluster, cluster_exit_snippet),

  {Op::lockstep}, {Op::any_thread}, {Op::segment}, {Op::versions}, {Op::attempt},
  {Op::left_operand,     "kiln_left"},
  {Op::right_operand,    "kiln_right"},
  {Op::run_threads,      "kiln_block.run_threads"},
  {Op::enter_block,      "kiln_enter_block($0)"},
  {Op::mark_ended,       "kiln_block.mark_ended(&kiln_block, $0)"},
  {Op::skip_threads,     "kiln_skip($*)"},
  {Op::have_all_ended,   "(kiln_block.ended == kiln_block.threads)"},
  {Op::report_failure,   "kiln_block.fail(&kiln_block, kiln_site, kiln_a, kiln_b, $*, &kiln_errors)"},
  {Op::ballot_all,       "kiln_ballot_all(kiln_block, $*)",    &ballot_all_snippet},
  {Op::shuffle_all,      "kiln_shuffle_all<$0>(kiln_block, $1, $2, $3, $4, $5)",              &shuffle_all_snippet},
  {Op::warp_reduce_all,  "kiln_warp_reduce_all(kiln_block, $0, $1, $2, $3, kiln_combiner($4))", &reduce_all_snippet},
  {Op::warp_scan_all,    "kiln_warp_scan_all(kiln_block, $0, $1, $2, $3, kiln_combiner($4))",   &scan_all_snippet},
  {Op::block_reduce_all, "kiln_block_reduce_all(kiln_block, $0, $1, kiln_combiner($2))",        &reduce_all_snippet},
  {Op::block_scan_all,   "kiln_block_scan_all<$0>(kiln_block, $1, $2, $3, kiln_combiner($4))",  &scan_all_snippet},
  KILN_OWN(deferred_add),
  {Op::count_trips,      "kiln_trips<$T>($*)",                 &trips_snippet},

  {Op::checker_use,    "kiln_use(($0), $1, $2)",             &checker_snippet},
  {Op::checker_start,  "kiln_check(start(kiln_errors, $*))", &checker_snippet},
  {Op::checker_forget, "kiln_check(forget($0.data, $1))",    &checker_snippet},
  KILN_CHECKER(point), KILN_CHECKER(leave), KILN_CHECKER(finish), KILN_CHECKER(share), KILN_CHECKER(fence), KILN_CHECKER(acquire),
  KILN_CHECKER(arrive), KILN_CHECKER(pass_block), KILN_CHECKER(pass_warp), KILN_CHECKER(join_warpgroup), KILN_CHECKER(pass_grid)};

#undef KILN_CHECKER
#undef KILN_SHUFFLE
#undef KILN_COMPLEX_TEST
#undef KILN_COMPLEX
#undef KILN_FAST
#undef KILN_TEST
#undef KILN_SPECIAL
#undef KILN_C_MATH
#undef KILN_OWN
#undef KILN_PRELUDE
#undef KILN_UPDATING
#undef KILN_INFIX
// clang-format on

/// For each operation, its row.
inline constexpr auto spelling_rows = [] {
  std::array<std::uint16_t, op_count> rows{};
  for (std::size_t row = 0; row < std::size(spellings); ++row)
    rows[static_cast<std::size_t>(spellings[row].op)] = static_cast<std::uint16_t>(row);
  return rows;
}();
static_assert(std::size(spellings) == op_count &&
                  std::count(spelling_rows.begin(), spelling_rows.end(), 0) == 1,
              "kiln: give each operation of ast/operation_list.hpp one row in `spellings`");

}  // namespace snippets

constexpr const Spelling& spelling_of(Op op) {
  return snippets::spellings[snippets::spelling_rows[static_cast<std::size_t>(op)]];
}

inline std::string_view spelling_text(const Program& program, const Node& node) {
  const auto* const own = std::get_if<InlineCodeRef>(&node.attribute);
  if (own != nullptr) return program.inline_code[own->index].spelling;
  return spelling_of(node.op).text;
}

/// What defines a type that CUDA does not have built in, or null.
inline const Snippet* definition_of(const Type& type) {
  using namespace snippets;
  switch (type.id) {
    case types::f16.id: return &half_snippet;
    case types::bf16.id: return &bfloat16_snippet;
    case types::e4m3.id:
    case types::e5m2.id:
    case types::e8m0.id: return &fp8_snippet;
    case types::complex32.id:
    case types::complex64.id: return &complex_snippet;
    case types::f32_f32.id:
    case types::f32_i32.id:
    case types::f64_f64.id:
    case types::f64_i32.id: return &pair_snippet;
    case types::i128.id:
    case types::u128.id: return &wide_integer_snippet;
    case types::vector128.id: return &vector128_snippet;
    case types::allocation.id: return &allocation_snippet;
    case types::descriptor.id: return &wgmma_snippet;
    case types::tensor_map.id: return &tensor_map_snippet;
    default: return nullptr;
  }
}

}  // namespace kiln::detail
