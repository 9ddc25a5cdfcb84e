// The kernel of all reductions. Where a plan cuts the lines into parts, a second launch reduces the
// parts' states.
#pragma once

#include <kiln/algorithm/reduce.hpp>
#include <kiln/algorithm/reduce/walk.hpp>

namespace kiln::detail {
namespace untyped {

/// One launch of a reduction, and those that follow it.
class Reduction {
 public:
  /// `results` has the shape of the lines, with strides of 0 along them. Each line has `length`
  /// elements, and `outer` is the number of axes that are not reduced, before any merging. With
  /// `reads_states`, the input is the states that an earlier launch left.
  Reduction(const Lines& lines, const AnyReducer& reducer, const AnyView& results, Index length,
            std::size_t outer, bool reads_states)
      : lines_(lines),
        reducer_(reducer),
        results_(results),
        length_(length),
        outer_(outer),
        reads_states_(reads_states),
        plan_(TeamPlanner(lines, {&state_type(), reducer.commutes, !reads_states, is_exact()})
                  .plan()),
        reads_(plan_.reads(lines)) {
    for (std::size_t k = 0; k < lines.inner(); ++k) results_.remove_axis(results_.rank() - 1);
  }

  void run() const {
    const Index count = lines_.count(), parts = plan_.parts;
    // The states of neighbouring lines are neighbours where their threads are.
    const bool is_transposed =
        count > 1 && (plan_.kind == TeamKind::column || plan_.kind == TeamKind::thread);
    const AnyArray storage = new_array({parts > 1 ? count * parts : 0}, state_type(), lines_.where);
    AnyView states = storage;
    states.extents()[0] = count;
    states.strides()[0] = is_transposed && parts > 1 ? 1 : parts;
    states.insert_axis(1, parts > 1 ? parts : 0, is_transposed && parts > 1 ? count : 1);

    KernelOptions options{.name = reducer_.name};
    if (plan_.kind != TeamKind::thread_by_parts) options.max_threads = TeamPlanner::most_threads;
    if (plan_.kind == TeamKind::column && state_type().size <= 16) options.min_blocks = 2;
    lines_.launch(
        {plan_.key(), reducer_.init != nullptr, lines_.short_length()}, options,
        plan_.launch(lines_),
        {{&plan_.part_length}, {&length_}, states.argument(), results_.argument(), {reducer_.init}},
        [&] { record(); }, reads_.key() + (reads_states_ ? "states" : ""));
    if (reads_states_ ? parts > 1 : rehearse_both(parts > 1)) reduce_states(states);
  }

 private:
  const Type& state_type() const { return *reducer_.combine.type; }

  /// Whether no order could change the result: true of integer states, and of minima and maxima,
  /// which are the commuting reducers that need elements.
  bool is_exact() const {
    return reducer_.commutes && (reducer_.needs_elements || state_type().is_integer());
  }

  void reduce_states(AnyView states) const {
    Index stride = states.strides()[0];
    states.remove_axis(0);
    for (std::size_t axis = results_.rank(); axis-- > 0; stride *= results_.extents()[axis])
      states.insert_axis(0, results_.extents()[axis], stride);
    AnyView results = results_;
    results.insert_axis(results.rank(), plan_.parts, 0);
    states.set_rank(outer_ + 1), results.set_rank(outer_ + 1);
    Lines(states, reducer_.combine.sites, lines_.where).plan([&](Lines& rest) {
      AnyView merged = results;
      rest.choose_axes(AxisSet{1} << outer_, &merged);
      Reduction(rest, reducer_, merged, length_, outer_, true).run();
    });
  }

  /// The kernel writes `states(line, part)`, or the line's result if `states` has no columns.
  void record() const {
    const Value part_length = parameter(types::i64), length = parameter(types::i64);
    const Span states = span_parameter(state_type(), 2),
               results = span_parameter(*results_.type, static_cast<int>(results_.rank()));
    const NodeId init =
        reducer_.init != nullptr ? node_of(parameter(*reducer_.user_op.type)) : no_node;
    const Team team(lines_, plan_, states.extent(0), max(states.extent(1), 1));
    const Line line(lines_, team.number());
    const Accumulation work{
        reducer_, lines_.input, reads_states_,
        plan_.reads_batches() && (lines_.input.has_user_code() || !reducer_.commutes)};
    const Totals totals = Walk(team, plan_, line, reads_, part_length).reduce(work);
    if_(team.lane() == 0 && team.has_line(), [&] {
      int k = 0;
      for (const Value& total : totals) {
        if_(
            states.extent(1) == 0,
            [&] { line.result_in(results, k) = work.finish(total, length, init); },
            [&] { states(team.number() + k, team.part()) = total; });
        ++k;
      }
    });
  }

  const Lines& lines_;
  const AnyReducer& reducer_;
  AnyView results_;
  Index length_;
  std::size_t outer_;
  bool reads_states_;
  TeamPlan plan_;
  LeafReads reads_;
};

/// The input's own reductions must have been settled. Returns the result with all axes.
inline AnyView run_reduction(const LazyReduction& reduction, const AnyView& storage,
                             SourceLocation where) {
  const AnyReducer& reducer = reduction.reducer;
  const auto extents = reduction.shape.extents();
  const Index length = length_along(reduction.axes, extents);
  if (length == 0 && reducer.needs_elements) {
    const bool is_along_one = extents.size() > 1 && std::has_single_bit(reduction.axes);
    fail<ShapeError>(
        where,
        {reducer.name, " needs at least one element, but ",
         is_along_one ? concat({"axis ", std::countr_zero(reduction.axes), " of "}) : std::string(),
         "the shape ", describe(extents),
         " has none. Check the size first, or use reduce with an initial value"});
  }
  AnyView result = reduction.shape;
  collapse_axes(reduction.axes, result.extents());
  result = row_major_view(storage.data(), result.extents(), storage.element_size(),
                          storage.provenance, storage.type);

  Lines lines(reduction.input, extents, where);
  if (reducer.user_op.trace != nullptr)
    inspect_operation(reducer.user_op, std::max<Index>(lines.size() - result.size(), 0), where);
  if (result.size() == 0) return result;
  // A scattered write costs as much as this many scattered reads, so short lines follow the
  // results.
  constexpr Index scattered_write_cost = 12;
  std::size_t outer = 0;
  for (std::size_t axis = 0; axis < extents.size(); ++axis)
    outer += !has_axis(reduction.axes, axis);
  lines.plan([&](Lines& own) {
    AnyView repeated = result;
    repeated.broadcast_to(extents, where);
    own.choose_axes(
        reduction.axes, &repeated,
        reducer.commutes && !reducer.uses_positions ? AxisOrder::memory : AxisOrder::kept,
        length < scattered_write_cost ? AxisOrder::kept : AxisOrder::memory);
    Reduction(own, reducer, repeated, length, outer, false).run();
  });
  return result;
}

/// For each reduction, the first that is certain to have the same result, as the two maxima of a
/// softmax do. Set `are_pure` only if no function in them has effects.
inline std::vector<std::size_t> find_originals(std::span<const LazyReduction> all, bool are_pure) {
  const bool may_share = are_pure && std::ranges::none_of(all, [](const LazyReduction& each) {
                           return each.reducer.init != nullptr;
                         });
  std::vector<std::size_t> originals;
  for (const LazyReduction& each : all) {
    const auto is_same = [&](const LazyReduction& other) {
      if (&other == &each) return true;
      return may_share && each.input.sites != nullptr && other.input.sites == each.input.sites &&
             other.axes == each.axes &&
             std::ranges::equal(other.shape.extents(), each.shape.extents()) &&
             std::ranges::equal(other.input.leaves, each.input.leaves, is_same_leaf);
    };
    originals.push_back(static_cast<std::size_t>(std::ranges::find_if(all, is_same) - all.begin()));
  }
  return originals;
}

}  // namespace untyped

KILN_API void settle_reductions(Input& input, SourceLocation where) {
  const std::span all(input.reductions, std::exchange(input.reduction_count, 0));
  const std::vector<std::size_t> originals = untyped::find_originals(
      all, std::ranges::all_of(
               all, [](const LazyReduction& each) { return !each.input.has_user_code(); }));
  std::vector<AnyView> results;  // A later reduction changes the leaves that it reads.
  for (std::size_t k = 0; k < all.size(); ++k) {
    LazyReduction& each = all[k];
    if (originals[k] == k)
      each.storage = untyped::new_array({length_along(~each.axes, each.shape.extents())},
                                        *each.result().type, where);
    results.push_back(originals[k] == k ? untyped::run_reduction(each, each.storage, where)
                                        : AnyView(results[originals[k]]));
    each.result() = results.back();
    for (AnyView& leaf : each.input.leaves) leaf.kind = AnyView::Kind::unused;
  }
}

KILN_API void reduce_input(const AnyView& results, Input& input, SourceLocation where) {
  const LazyReduction& last = input.reductions[--input.reduction_count];
  settle_reductions(input, where);
  untyped::run_reduction(last, results, where);
}

}  // namespace kiln::detail
