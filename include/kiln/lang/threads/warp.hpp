// The 32 threads of a warp: votes, shuffles and matches.
#pragma once

#include <concepts>
#include <optional>
#include <utility>

#include <kiln/ast/builder/threads.hpp>
#include <kiln/lang/values/var.hpp>

namespace kiln {

namespace detail {

/// One bit for each lane, from the host or from the kernel.
class LaneMask {
 public:
  LaneMask() = default;
  template <std::integral X>
  LaneMask(X bits) : bits_(static_cast<unsigned>(bits)) {}
  template <IntegerValue X>
    requires KernelValue<X>
  LaneMask(X&& bits, KILN_WHERE)
      : handle_(std::in_place, node_as<unsigned>(std::forward<X>(bits), where)) {}

  NodeId node(SourceLocation where) const {
    demand(bits_ != 0, where,
           {"this .mask is 0, but it must name the lanes that take part. Leave it out for the "
            "whole warp"});
    return handle_ ? handle_->place(Role::temporary) : node_of(bits_);
  }

 private:
  unsigned bits_ = all_lanes;
  std::optional<Handle> handle_;
};

}  // namespace detail

struct VoteOptions {
  detail::LaneMask mask{};  ///< The lanes that take part. Each must give the same mask.
};

struct ShuffleOptions {
  int width = warp_size;    ///< Splits the warp into groups of this many lanes, a power of two.
  detail::LaneMask mask{};  ///< The lanes that take part. Each must give the same mask.
};

namespace detail {

inline int checked_width(int width, SourceLocation where) {
  demand(width >= 1 && width <= warp_size && (width & (width - 1)) == 0, where,
         {"this .width is ", width, ", but it takes 1, 2, 4, 8, 16 or 32"});
  return width;
}

/// A value that depends only on which thread asks for it.
template <class T>
Var<T> thread_property(Op operation, SourceLocation where) {
  return Var<T>(FromNode{lower_operation(operation, type_of<T>(), {}, where)});
}

template <class Result, class T, class X>
Var<Result> vote(Op operation, X&& value, const VoteOptions& options, SourceLocation where) {
  const NodeId operand = node_as<T>(std::forward<X>(value), where);
  return perform<Result>(operation, {options.mask.node(where), operand}, where);
}

template <class X>
auto match(Op operation, X&& value, const VoteOptions& options, SourceLocation where) {
  static_assert(Number<element_t<X>> || std::has_unique_object_representations_v<element_t<X>>,
                "kiln: a match compares bits, so it takes integers, floats, enums, and structs of "
                "integers that have no padding");
  return vote<unsigned, element_t<X>>(operation, std::forward<X>(value), options, where);
}

template <class X, class Lane>
auto shuffle(Op op, X&& value, Lane&& lane, const ShuffleOptions& options, SourceLocation where) {
  using T = element_t<X>;
  static_assert(
      IntegerValue<Lane>,
      "kiln: the lane of a shuffle must be an integer. The value comes first: shfl(value, lane)");
  const NodeId operand = node_as<T>(std::forward<X>(value), where);
  const NodeId source = node_of(std::forward<Lane>(lane));
  const int width = checked_width(options.width, where);
  return Var<T>(FromNode{record_shuffle(op, options.mask.node(where), operand, source, width)});
}

}  // namespace detail

/// This thread's place in its warp, from 0 to 31.
inline Var<int> lane_id(KILN_WHERE) {
  return detail::thread_property<int>(detail::Op::lane_id, where);
}

// The lanes whose number is equal to, less than (and so on) this one's.
#define KILN_DEFINE_LANE_MASK(name)                                    \
  inline Var<unsigned> name(KILN_WHERE) {                              \
    return detail::thread_property<unsigned>(detail::Op::name, where); \
  }
KILN_DEFINE_LANE_MASK(lanemask_eq)
KILN_DEFINE_LANE_MASK(lanemask_lt)
KILN_DEFINE_LANE_MASK(lanemask_le)
KILN_DEFINE_LANE_MASK(lanemask_gt)
KILN_DEFINE_LANE_MASK(lanemask_ge)
#undef KILN_DEFINE_LANE_MASK

/// The lanes that happen to run this together. To learn which lanes take a branch, use `ballot`.
inline Var<unsigned> active_mask(KILN_WHERE) {
  return detail::perform<unsigned>(detail::Op::active_mask, {}, where);
}

/// Waits for the other lanes. What they wrote before it can be read after it.
inline void syncwarp(const VoteOptions& options = {}, KILN_WHERE) {
  detail::perform(detail::Op::syncwarp, {options.mask.node(where)}, where);
}

template <detail::IntegerValue X>
void syncwarp(X&& mask, KILN_WHERE) {
  syncwarp({.mask = std::forward<X>(mask)}, where);
}

#define KILN_DEFINE_VOTE(name, Result)                                                          \
  template <detail::NumberValue X>                                                              \
  auto name(X&& vote, const VoteOptions& options = {}, KILN_WHERE) {                            \
    return detail::vote<Result, bool>(detail::Op::name, std::forward<X>(vote), options, where); \
  }
/// The lanes that gave true.
KILN_DEFINE_VOTE(ballot, unsigned)
/// Whether any lane gave true.
KILN_DEFINE_VOTE(warp_any, bool)
/// Whether all lanes gave true.
KILN_DEFINE_VOTE(warp_all, bool)
/// Whether all lanes gave the same answer.
KILN_DEFINE_VOTE(warp_uniform, bool)
#undef KILN_DEFINE_VOTE

/// The lanes whose value has the same bits as this one's.
template <detail::AnyValue X>
auto match_any(X&& value, const VoteOptions& options = {}, KILN_WHERE) {
  return detail::match(detail::Op::match_any, std::forward<X>(value), options, where);
}

/// The lanes that take part if all their values have the same bits, and else 0.
template <detail::AnyValue X>
auto match_all(X&& value, const VoteOptions& options = {}, KILN_WHERE) {
  return detail::match(detail::Op::match_all, std::forward<X>(value), options, where);
}

// What comes from a lane that does not take part is unspecified.
#define KILN_DEFINE_SHUFFLE(name)                                                              \
  template <detail::AnyValue X, detail::AnyValue Lane>                                         \
  auto name(X&& value, Lane&& lane, const ShuffleOptions& options = {}, KILN_WHERE) {          \
    return detail::shuffle(detail::Op::name, std::forward<X>(value), std::forward<Lane>(lane), \
                           options, where);                                                    \
  }
/// The value of lane `lane` of the group, modulo its width.
KILN_DEFINE_SHUFFLE(shfl)
/// The value from `lane` lanes below, or this lane's own past the edge of the group.
KILN_DEFINE_SHUFFLE(shfl_up)
/// The value from `lane` lanes above, or this lane's own past the edge of the group.
KILN_DEFINE_SHUFFLE(shfl_down)
/// The value of the lane whose number is this one's xor `lane`.
KILN_DEFINE_SHUFFLE(shfl_xor)
#undef KILN_DEFINE_SHUFFLE

}  // namespace kiln
