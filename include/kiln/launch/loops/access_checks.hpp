// Refuses a call of a parallel loop that is certain to leave an array, or to have a data race.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include <kiln/ast/parallel/accesses.hpp>
#include <kiln/core/layout.hpp>
#include <kiln/core/options.hpp>
#include <kiln/core/small_buffer.hpp>
#include <kiln/runtime/bundle/rehearsal.hpp>

namespace kiln::detail {

class AccessChecks {
 public:
  /// With checks or the sanitizer on, the kernel reports their faults itself, and names the thread.
  AccessChecks(const Program& body, std::size_t rank, const Modes& modes)
      : accesses_(AccessFinder(body, rank).run()) {
    if (modes.checks) accesses_.subscripts.clear();
    if (modes.sanitize) accesses_.updates.clear(), accesses_.dependences.clear();
  }

  /// No extent may be 0. Messages give `shape` in place of `extents`, unless it is empty.
  void run(std::span<const Index> extents, ArgumentList arguments, SourceLocation call,
           std::span<const Index> shape = {}) const {
    if (accesses_.subscripts.empty() && accesses_.updates.empty() && accesses_.dependences.empty())
      return;
    if (shape.empty()) shape = extents;
    const SmallBuffer<Affine, 128> storage(accesses_.terms.size());
    const AffineValues values(accesses_.terms, extents, arguments, storage.data());

    for (const CertainAccesses::Subscript& subscript : accesses_.subscripts) {
      const Affine &index = values[subscript.index], &extent = values[subscript.extent];
      if (!index.is_known || !extent.is_constant() || extent.start < 0) continue;
      if ((index.low >= 0 && index.high < extent.start) || !all_run(values, subscript.loops))
        continue;
      fail<BoundsError>(
          subscript.where,
          {"index ", static_cast<Index>(index.low < 0 ? index.low : index.high),
           " is out of bounds for axis ", subscript.axis, ", which has extent ",
           static_cast<Index>(extent.start), ". The call at ", call, " runs over ", describe(shape),
           ", and nothing guards this access. Check the sizes, or add an if_"});
    }
    for (const CertainAccesses::Update& update : accesses_.updates) {
      if (!all_run(values, update.loops)) continue;
      if (!has_equal_addresses(values, update, extents.size()) &&
          !has_too_few_elements(values, update.address, extents.size()))
        continue;
      fail<TraceError>(update.where,
                       {"several iterations read and then write one element here, so updates would "
                        "be lost: the call at ",
                        call, " runs over ", describe(shape),
                        ", all at once. Use an atomic, such as atomic_add(total(), v), or a "
                        "reduction, such as sum"});
    }
    for (const CertainAccesses::Dependence& dependence : accesses_.dependences) {
      // A rehearsal also takes the plans for arrays that do not overlap.
      if (!crosses_iterations(values, dependence, extents.size()) || is_rehearsal()) continue;
      fail<TraceError>(dependence.where,
                       {"one iteration writes an element here that another reads, so the result "
                        "would depend on their order: the call at ",
                        call, " runs over ", describe(shape),
                        ", all at once. Write to a second array, guard the write with if_, or use "
                        "a scan for running totals"});
    }
  }

 private:
  static bool all_run(const AffineValues& values, unsigned loops) {
    for (std::size_t axis = 0; loops != 0; ++axis, loops /= 2) {
      if (loops % 2 == 1 && values.trips(axis) == 0) return false;
    }
    return true;
  }

  /// Whether a move along a parallel axis keeps the address, alone or with a move along another.
  static bool has_equal_addresses(const AffineValues& values, const CertainAccesses::Update& update,
                                  std::size_t rank) {
    const Affine& address = values[update.address];
    const auto step = [&](std::size_t axis) { return std::abs(address.steps[axis]); };
    for (std::size_t a = 0; address.is_known && a < rank; ++a) {
      if (values.trips(a) < 2) continue;
      if (step(a) == 0) return true;
      for (std::size_t b = a + 1; b < values.axes(); ++b) {
        if (values.trips(b) < 2 || step(b) == 0) continue;
        const auto unit =
            static_cast<double>(std::gcd(static_cast<Index>(step(a)), static_cast<Index>(step(b))));
        if (step(b) / unit < values.trips(a) && step(a) / unit < values.trips(b)) return true;
      }
    }
    return false;
  }

  /// Looks for two iterations that meet, from the longest step down. It may miss some, and finds
  /// none that are not there. Along each axis the load must move as the store does, or not at all.
  static bool crosses_iterations(const AffineValues& values,
                                 const CertainAccesses::Dependence& dependence, std::size_t rank) {
    const Affine &stored = values[dependence.stored], &loaded = values[dependence.loaded];
    if (!stored.is_known || !loaded.is_known) return false;
    // Where the load stays, the store makes 0 to `last` moves. Else the two differ by up to `last`.
    const auto last = [&](std::size_t axis) { return values.trips(axis) - 1; };
    const auto middle = [&](std::size_t axis) {
      return loaded.steps[axis] == 0 ? stored.steps[axis] * last(axis) / 2 : 0;
    };
    std::array<double, most_affine_axes> lengths{};  // Of the steps that are left.
    double gap = loaded.start - stored.start, middle_of_rest = 0;
    for (std::size_t axis = 0; axis < rank; ++axis) {
      if (last(axis) == 0) continue;
      if (loaded.steps[axis] != stored.steps[axis] && loaded.steps[axis] != 0) return false;
      lengths[axis] = std::abs(stored.steps[axis]);
      middle_of_rest += middle(axis);
    }
    bool is_shifted = false, is_broadcast = false;
    for (auto* longest = std::ranges::max_element(lengths); *longest != 0;
         *longest = 0, longest = std::ranges::max_element(lengths)) {
      const auto axis = static_cast<std::size_t>(longest - lengths.data());
      const bool stays = loaded.steps[axis] == 0;
      middle_of_rest -= middle(axis);
      const double moves = std::clamp(std::round((gap - middle_of_rest) / stored.steps[axis]),
                                      stays ? 0 : -last(axis), last(axis));
      gap -= moves * stored.steps[axis];
      is_broadcast |= stays;
      is_shifted |= !stays && moves != 0;
    }
    // An element that many read may keep its value, as in `x[i] = x[0]` and in Floyd-Warshall.
    return gap == 0 && (is_shifted || (is_broadcast && dependence.is_operand));
  }

  /// How many values an index such as `i % 4` or `i / 2` can have, of those that are not negative.
  double most_values(const AffineValues& values, TermId index) const {
    const Term& term = accesses_.terms[index];
    const Affine &a = values[term.operands[0]], &b = values[term.operands[1]];
    if (term.kind != Term::Kind::operation) return HUGE_VAL;
    if (term.op == Op::cast) return most_values(values, term.operands[0]);
    if (!b.is_constant() || b.start <= 0) return HUGE_VAL;
    if (term.op == Op::modulo) return b.start;
    if (term.op == Op::bit_and) return b.start + 1;
    const bool shifts = term.op == Op::shift_right && b.start < 32;
    if ((term.op != Op::divide && !shifts) || !a.is_known || a.low < 0) return HUGE_VAL;
    const double divisor = shifts ? std::exp2(b.start) : b.start;
    return std::floor(a.high / divisor) - std::floor(a.low / divisor) + 1;
  }

  /// Whether there are more iterations than elements, so that any indices must meet.
  bool has_too_few_elements(const AffineValues& values, TermId address, std::size_t rank) const {
    double elements = 1, iterations = 1;
    for (; !values[address].is_constant(); address = accesses_.terms[address].operands[0]) {
      const Term& term = accesses_.terms[address];
      if (term.kind != Term::Kind::element || !values[term.operands[3]].is_constant()) return false;
      if (values[term.operands[1]].is_constant()) continue;
      const Affine& extent = values[term.operands[2]];
      if (!extent.is_constant() || extent.start < 0) return false;
      elements *= std::min(extent.start, most_values(values, term.operands[1]));
    }
    for (std::size_t axis = 0; axis < rank; ++axis) iterations *= values.trips(axis);
    return elements > 0 && iterations > elements;
  }

  CertainAccesses accesses_;
};

}  // namespace kiln::detail
