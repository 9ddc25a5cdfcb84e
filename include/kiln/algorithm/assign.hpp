// `assign`, `eval`, and `+=` and its kin: an expression evaluated by one kernel.
#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include <kiln/algorithm/functions.hpp>
#include <kiln/algorithm/fused.hpp>
#include <kiln/algorithm/operators.hpp>
#include <kiln/algorithm/overlap.hpp>
#include <kiln/array/transfer.hpp>
#include <kiln/launch/loops/parallel_for.hpp>

namespace kiln {
namespace detail {

/// Reorders the axes so that `to` is written in the order of its memory, and merges those that all
/// arrays walk as one. Returns how many are left. They come last, after axes of extent 1.
template <int N, class Leaves>
int merge_axes(LeafArgument<N>& to, Leaves& from) {
  const auto axes = axes_by_stride(to.layout);
  const Indices<N> extents = to.layout.extents;
  std::array<std::size_t, N> kept{};  // For each new axis, the innermost old axis in it.
  Indices<N> merged;
  merged.fill(1);
  std::size_t first = N;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    const auto continues = [&](const LeafArgument<N>& leaf) {
      return leaf.layout.strides[*axis] == leaf.layout.strides[kept[first]] * merged[first];
    };
    if (extents[*axis] == 1) continue;
    if (first == N || !continues(to) || !std::all_of(from.begin(), from.end(), continues))
      kept[--first] = *axis;
    merged[first] *= extents[*axis];
  }
  const auto rewrite = [&](LeafArgument<N>& leaf) {
    Layout<N> layout{merged};
    layout.strides.back() = 1;
    for (std::size_t axis = first; axis != N; ++axis)
      layout.strides[axis] = leaf.layout.strides[kept[axis]];
    leaf.layout = layout;
  };
  rewrite(to);
  std::for_each(from.begin(), from.end(), rewrite);
  return static_cast<int>(N - first);
}

/// The last `K` axes of a leaf, whose others have extent 1. One of rank 0 gains an axis.
template <int K, int N>
LeafArgument<K> last_axes(const LeafArgument<N>& leaf) {
  LeafArgument<K> result{leaf.data, {{1}, {1}}, leaf.element_size, leaf.kind, leaf.memory};
  if constexpr (N > 0) {
    std::copy(leaf.layout.extents.end() - K, leaf.layout.extents.end(),
              result.layout.extents.begin());
    std::copy(leaf.layout.strides.end() - K, leaf.layout.strides.end(),
              result.layout.strides.begin());
  }
  return result;
}

/// Runs the loop, unless a function in the expression may reach the output, which it cannot if that
/// `is_new`. Returns whether it ran. More than three axes are walked with one index.
template <class T, class E, int N>
bool run_assignment(const LeafArgument<N>& output, const FusedView<E, N>& input,
                    [[maybe_unused]] bool is_new, SourceLocation where) {
  constexpr int loop_rank = N <= 3 ? N : 1;
  const auto loop = trace_for<is_stateless<E>>(where, [&] {
    const auto body = [&](Span<T, N>& to) {
      const FusedSpan<E, N> from(input.expression);
      with_indices<loop_rank>([&](const auto&... indices) {
        if constexpr (loop_rank == N) {
          to(indices...) = kiln::cast<T>(from(indices...));
        } else {
          const Shape shape = shape_of(to);
          const NodeIds each = unravel(indices..., shape.extents);
          refer_to<T>(shape.element(each)) = kiln::cast<T>(from.at(each));
        }
      });
    };
    auto traced =
        make_loop(Signature<Span<T, N>>::trace(body, {.name = "assign"}, where), loop_rank);
    refuse_returns(*traced);
    return traced;
  });
  const Argument first = output.argument();
  const Index size = input.size();
  if constexpr (UserExpression<E>) {
    if (!is_new && captures_may_reach(*loop, output.erased())) return false;
    if (!is_repeatable(*loop)) check_broadcast_effects(input.expression, size, where);
  }
  run_loop(*loop, {loop_rank == N ? output.layout.extents.data() : &size, loop_rank},
           with_leaves<1>(&first, input).data(), where);
  return true;
}

/// The same over the last `K` axes.
template <class T, int K, class E, int N>
bool assign_axes(const LeafArgument<N>& output, const FusedView<E, N>& input, bool is_new,
                 SourceLocation where) {
  if constexpr (K == N) {
    return run_assignment<T>(output, input, is_new, where);
  } else {
    const LeafArgument<K> to = last_axes<K>(output);
    FusedView<E, K> from{input.expression, to.layout.extents, {}};
    std::transform(input.leaves.begin(), input.leaves.end(), from.leaves.begin(), last_axes<K, N>);
    return run_assignment<T>(to, from, is_new, where);
  }
}

/// Does nothing, and returns false, if the expression may read what this would overwrite.
template <class T, int N, class E>
bool try_assign(const View<T, N>& view, const E& expression, bool is_new, SourceLocation where) {
  FusedView<E, N> from = fuse(expression, layout_of(view).extents, where);
  if (view.size() == 0) return true;
  if (disturbs(view, from, true)) return false;

  LeafArgument<N> to{view.data(), layout_of(view), sizeof(*view.data()), LeafKind::array,
                     residence_of(view)};
  if constexpr (N > 1) {
    const int axes = merge_axes(to, from.leaves);
    if constexpr (N > 3) {
      if (axes > 3) return assign_axes<T, N>(to, from, is_new, where);
    }
    if (axes > 1) return assign_axes<T, std::min(N, 3)>(to, from, is_new, where);
  }
  return assign_axes<T, 1>(to, from, is_new, where);
}

template <class T, int N, class E>
void assign_view(const View<T, N>& view, const E& expression, SourceLocation where) {
  if (try_assign(view, expression, false, where)) return;
  Array<T, N> staged(layout_of(view).extents, where);
  try_assign(view_of(staged), expression, true, where);
  try_assign(view, view_of(std::as_const(staged)), false, where);
}

}  // namespace detail

/// Evaluates an expression, an array or a scalar into `to`, in one kernel. It is broadcast to the
/// shape of `to` and converted as `cast` would. The two sides may overlap.
template <class To, class From>
void assign(To&& to, const From& from,
            detail::SourceLocation where = detail::SourceLocation::current()) {
  using namespace detail;
  if constexpr (!DeviceArray<To>) {
    static_assert(always_false<To>, "kiln: assign(to, from) writes to an Array or a View");
  } else if constexpr (!std::is_same_v<ViewOf<To>, View<element_t<To>, rank_of<To>>>) {
    static_assert(always_false<To>, "kiln: cannot assign to a const array");
  } else if constexpr (!ElementwiseOrScalar<From>) {
    static_assert(always_false<To>,
                  "kiln: assign(to, from) reads an array expression, an Array, a View or a scalar. "
                  "Copy host data with to_device first");
  } else if constexpr (rank_of<From> > rank_of<To>) {
    static_assert(always_false<To>,
                  "kiln: the expression has more axes than the array that it is assigned to. "
                  "Reshape one of them");
  } else {
    check_fit<element_t<To>>(from, where);
    assign_view(writable_view(to, where), from, where);
  }
}

/// A new array with the values of an expression.
template <detail::Elementwise E>
Array<element_t<E>, E::rank> eval(
    const E& expression, detail::SourceLocation where = detail::SourceLocation::current()) {
  Array<element_t<E>, E::rank> result(detail::extents_of(where, expression), where);
  detail::try_assign(view_of(result), expression, true, where);
  return result;
}

/// Waits for all of kiln's work, and gives an expression's values in row-major order.
template <detail::Composite E>
auto to_host(const E& expression,
             detail::SourceLocation where = detail::SourceLocation::current()) {
  return kiln::to_host(kiln::eval(expression, where));
}

namespace detail {

/// `Function` as `+=` and its kin apply it.
template <class Function>
struct Updating {
  template <class A, class B>
  auto operator()(Var<A> a, Var<B> b) const {
    return Function{}(std::move(a), converted<UpdateOperand<A, B>>(std::move(b), {}));
  }
};

/// The right side of `+=` and its kin. An operator cannot learn the user's line, but this can.
template <class Target, class Function>
class Update {
 public:
  template <ElementwiseOrScalar X>
  Update(const X& operand, SourceLocation where = SourceLocation::current())
      : operand_(&operand), where_(where), apply_(&apply<X>) {}

  void operator()(const Target& target) const { apply_(target, operand_, where_); }

 private:
  template <class X>
  static void apply(const Target& target, const void* operand, SourceLocation where) {
    kiln::assign(target, combine(Updating<Function>{}, target, *static_cast<const X*>(operand)),
                 where);
  }

  const void* operand_;
  SourceLocation where_;
  void (*apply_)(const Target&, const void*, SourceLocation);
};

}  // namespace detail

#define KILN_DEFINE_UPDATE(symbol, name)                                                      \
  template <detail::DeviceArray To>                                                           \
  void operator symbol##=(                                                                    \
      To&& to, const detail::Update<detail::ViewOf<To>, detail::elementwise::name>& update) { \
    update(view_of(to));                                                                      \
  }
KILN_ARITHMETIC_OPERATORS(KILN_DEFINE_UPDATE)
#undef KILN_DEFINE_UPDATE

}  // namespace kiln
