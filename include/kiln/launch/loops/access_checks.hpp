// Refuses a call of a parallel loop that is certain to leave an array, or to lose an update.
#pragma once

#include <numeric>

#include <kiln/ast/parallel/accesses.hpp>
#include <kiln/core/layout.hpp>
#include <kiln/core/options.hpp>
#include <kiln/core/small_buffer.hpp>

namespace kiln::detail {

class AccessChecks {
 public:
  /// With checks or the sanitizer on, the kernel reports their faults itself, and names the thread.
  AccessChecks(const Program& body, std::size_t rank, const Modes& modes)
      : accesses_(AccessFinder(body, rank).run()) {
    if (modes.checks) accesses_.subscripts.clear();
    if (modes.sanitize) accesses_.updates.clear();
  }

  /// No extent may be 0. Messages give `shape` in place of `extents`, unless it is empty.
  void run(std::span<const Index> extents, ArgumentList arguments, SourceLocation call,
           std::span<const Index> shape = {}) const {
    if (accesses_.subscripts.empty() && accesses_.updates.empty()) return;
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
