// Integers and addresses as formulas of a loop's indices and arguments, and their values in a call.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <span>

#include <kiln/ast/build.hpp>
#include <kiln/core/abi/argument.hpp>

namespace kiln::detail {

using TermId = std::uint32_t;

/// One step of a formula. Its operands are earlier terms.
struct Term {
  enum class Kind : std::uint8_t {
    unknown,
    constant,  ///< `number`.
    argument,  ///< What lies `number` bytes into the argument `place`.
    index,     ///< The index along the parallel axis `place`.
    counter,   ///< Of the inner loop `place`: from operand 0 towards operand 1, by `number`.
    element,   ///< The address from a pointer, an index, an extent and a stride of `number` bytes.
    load,      ///< What lies `number` bytes after the address in operand 0. It is not known.
    operation  ///< `op`.
  };

  Kind kind = Kind::unknown;
  const Type* type = &types::i64;
  std::array<TermId, 4> operands{};
  Index number = 0;
  std::uint32_t place = 0;
  Op op = Op::constant;
};

/// The parallel axes come first, and then the inner loops that are followed.
inline constexpr std::size_t most_affine_axes = 8;

/// `start + steps[0] * t0 + steps[1] * t1 + ...`, where each t counts the trips along one axis.
/// Doubles cannot overflow, and they are exact for all values that count as known.
struct Affine {
  bool is_known = false;
  double start = 0;
  std::array<double, most_affine_axes> steps{};
  double low = 0, high = 0;

  bool is_constant() const { return is_known && low == high; }
};

/// The values of some terms in one call.
class AffineValues {
 public:
  /// `storage` has room for each term.
  AffineValues(std::span<const Term> terms, std::span<const Index> extents, ArgumentList arguments,
               Affine* storage)
      : terms_(terms), arguments_(arguments), values_(storage), axes_(extents.size()) {
    for (std::size_t axis = 0; axis < axes_; ++axis)
      trips_[axis] = static_cast<double>(extents[axis]);
    for (const Term& term : terms) {
      Affine& value = *storage++ = {};
      value.is_known = compute(term, value) && measure(value, *term.type);
    }
  }

  const Affine& operator[](TermId term) const { return values_[term]; }
  std::size_t axes() const { return axes_; }
  /// 0 for an inner loop whose bounds are not known.
  double trips(std::size_t axis) const { return trips_[axis]; }

 private:
  bool compute(const Term& term, Affine& value) {
    const Affine &a = values_[term.operands[0]], &b = values_[term.operands[1]];
    const auto number = static_cast<double>(term.number);
    switch (term.kind) {
      case Term::Kind::constant: value.start = number; return true;
      case Term::Kind::argument: value.start = read(term); return true;
      case Term::Kind::index: value.steps[term.place] = 1; return true;
      case Term::Kind::counter:
        axes_ = std::max<std::size_t>(axes_, term.place + 1);
        if (!a.is_constant() || !b.is_constant()) return false;
        trips_[term.place] = std::max(std::ceil((b.start - a.start) / number), 0.0);
        value.start = a.start;
        value.steps[term.place] = number;
        return true;
      case Term::Kind::element: {
        const Affine& stride = values_[term.operands[3]];
        return stride.is_constant() && add(value, a, 1) && add(value, b, stride.start * number);
      }
      case Term::Kind::operation: {
        if (term.op == Op::select)
          return a.is_constant() && add(value, a.start != 0 ? b : values_[term.operands[2]], 1);
        const auto is_signed = [&](std::size_t k) {
          return terms_[term.operands[k]].type->is_signed();
        };
        return compute(term.op, is_signed(0) && is_signed(1), a, b, value);
      }
      default: return false;
    }
  }

  bool compute(Op op, bool is_signed, const Affine& a, const Affine& b, Affine& value) const {
    switch (op) {
      case Op::cast: return add(value, a, 1);
      case Op::negate: return add(value, a, -1);
      case Op::add: return add(value, a, 1) && add(value, b, 1);
      case Op::subtract: return add(value, a, 1) && add(value, b, -1);
      case Op::multiply:
        return a.is_constant() ? add(value, b, a.start) : b.is_constant() && add(value, a, b.start);
      case Op::shift_left:
        return b.is_constant() && b.start >= 0 && b.start < 32 && add(value, a, std::exp2(b.start));
      default: break;
    }
    // `fold` drops `a / 1` and `a >> 0`, and an argument must be checked as a constant would be.
    if (b.is_constant() &&
        ((op == Op::divide && b.start == 1) || (op == Op::shift_right && b.start == 0)))
      return add(value, a, 1);
    // An unsigned operation would see a negative number as a huge one.
    const bool has_negative = a.start < 0 || b.start < 0;
    if (!a.is_constant() || !b.is_constant() || (has_negative && !is_signed)) return false;
    switch (op) {
      case Op::less: value.start = a.start < b.start ? 1 : 0; return true;
      case Op::min: value.start = std::min(a.start, b.start); return true;
      case Op::max: value.start = std::max(a.start, b.start); return true;
      case Op::divide:
        if (b.start != 0) value.start = std::trunc(a.start / b.start);
        return b.start != 0;
      default: return false;
    }
  }

  bool add(Affine& sum, const Affine& term, double factor) const {
    sum.start += factor * term.start;
    for (std::size_t axis = 0; axis < axes_; ++axis) sum.steps[axis] += factor * term.steps[axis];
    return term.is_known;
  }

  double read(const Term& term) const {
    const Type& type = *term.type;
    std::uint64_t bits = 0;
    std::memcpy(&bits, static_cast<const char*>(arguments_[term.place].bytes) + term.number,
                type.size);
    const int unused = type.is_signed() ? 64 - type.bits() : 0;
    return static_cast<double>(static_cast<Index>(bits << unused) >> unused);
  }

  /// Sets the bounds, and says whether the value stays clear of wrapping. Types of 64 bits all wrap
  /// as an index does, so their signs do not matter.
  bool measure(Affine& value, const Type& type) const {
    value.low = value.high = value.start;
    for (std::size_t axis = 0; axis < axes_; ++axis) {
      const double farthest = value.steps[axis] * std::max(trips_[axis] - 1, 0.0);
      (farthest < 0 ? value.low : value.high) += farthest;
    }
    if (type.is_bool()) return value.low >= 0 && value.high <= 1;
    if (type.size == 8) return value.low > -0x1p51 && value.high < 0x1p51;
    const auto count = static_cast<double>(Index{1} << type.bits());
    const double least = type.is_signed() ? -count / 2 : 0;
    return value.low >= least && value.high < least + count;
  }

  std::span<const Term> terms_;
  ArgumentList arguments_;
  const Affine* values_;
  std::size_t axes_;
  std::array<double, most_affine_axes> trips_{};
};

}  // namespace kiln::detail
