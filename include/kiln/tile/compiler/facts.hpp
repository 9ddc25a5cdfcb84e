// What a tile kernel is compiled for: a device, and what its arguments' alignment allows.
#pragma once

#include <algorithm>
#include <bit>
#include <vector>

#include <kiln/ast/vectors.hpp>
#include <kiln/core/cache.hpp>
#include <kiln/tile/compiler/graph.hpp>

namespace kiln::detail::untyped::tile_compiler {

/// No vector has more than 2^4 bytes, so more low zeros than this tell nothing.
inline constexpr int most_zeros = std::countr_zero(widest_vector);

constexpr int low_zeros(std::uint64_t bits) { return std::countr_zero(bits | widest_vector); }

struct ArgumentFacts {
  std::uint8_t unit_strides = 0;  ///< Bit `k` is for the axis that is `k` before the last.
  /// The low zeros of an integer, or of a view's address and all its other strides, in bytes.
  std::uint8_t alignment = 0;
  std::uint8_t extent_zeros = 0;  ///< The low zeros of the extents whose stride is 1.
  bool is_mappable = false;       ///< TMA can address it.

  bool is_unit(const Parameter& view, unsigned axis) const {
    const unsigned from_last = view.axes() - 1 - axis;
    return from_last < 8 && (unit_strides >> from_last & 1) != 0;
  }

  bool operator==(const ArgumentFacts&) const = default;
};

/// Whether the kernel's views have a `ViewPromise`. The arguments are then never looked at.
inline bool has_promises(const Program& program) {
  return std::ranges::any_of(program.kernel().parameters,
                             [](const Parameter& each) { return each.promise.has_value(); });
}

struct Target {
  Arch arch;
  Index max_shared_bytes = 0;
  int processors = 0;
  bool is_core = false;  ///< A block is one thread, on a core of the CPU device.
  bool views_are_disjoint = true;
  std::vector<ArgumentFacts> arguments{};  ///< For each parameter.

  bool operator==(const Target&) const = default;
  std::size_t hash() const { return hash_parts(arch.sm, hash_key(arguments)); }
};

/// How many low bits of each integer and each address are certain to be 0, up to `most_zeros`.
class Divisibility {
 public:
  Divisibility(const Program& program, const TileGraph& graph, const Target& target)
      : program_(program), variables_(program.variables.size(), most_zeros) {
    for (std::size_t k = 0; k < target.arguments.size(); ++k)
      note_argument(program.kernel().parameters[k], target.arguments[k]);
    for (VariableId id = 0; id < variables_.size(); ++id) {
      if (graph.definitions().is_pointed_to(id)) variables_[id] = 0;
    }
    // It starts from the best case, so that a variable which a loop steps keeps what its steps do.
    for (bool has_changed = true; std::exchange(has_changed, false);) {
      for (StepId step = 0; step < graph.size(); ++step) {
        const Statement& statement = graph[step].statement;
        if (statement.target == no_node || !program[statement.target].is(Op::variable)) continue;
        int zeros = statement.value != no_node ? (*this)[statement.value] : most_zeros;
        if (program.variables[graph.target(step)].is_array()) zeros = 0;
        if (statement.step != no_node) zeros = std::min(zeros, (*this)[statement.step]);
        int& known = variables_[graph.target(step)];
        has_changed |= zeros < known && statement.kind == Statement::Kind::assign;
        known = std::min(known, zeros);
      }
    }
  }

  int operator[](NodeId id) const {
    const Node& node = program_[id];
    if (!node.type->is_integer() && !node.type->is_pointer()) return 0;
    const auto of = [&](std::size_t k) { return (*this)[node.operands[k]]; };
    const auto constant = [&] { return integer_value(program_[node.operands[1]]).value_or(-1); };
    switch (node.op) {
      case Op::constant: return low_zeros(node.bits());
      case Op::variable: return variables_[node.variable()];
      case Op::cast:
      case Op::negate: return of(0);
      case Op::add:
      case Op::subtract:
      case Op::modulo:
      case Op::min:
      case Op::max: return std::min(of(0), of(1));
      case Op::select: return std::min(of(1), of(2));
      case Op::bit_and: return std::max(of(0), of(1));
      case Op::multiply: return std::min(of(0) + of(1), most_zeros);
      case Op::shift_left:
        return constant() >= 0 && constant() < 32
                   ? std::min(of(0) + static_cast<int>(constant()), most_zeros)
                   : 0;
      case Op::shift_right:
        return constant() >= 0 && constant() < of(0) ? of(0) - static_cast<int>(constant()) : 0;
      case Op::divide: {
        const auto divisor = static_cast<std::uint64_t>(constant());
        return std::has_single_bit(divisor) ? std::max(of(0) - std::countr_zero(divisor), 0) : 0;
      }
      case Op::address: return of_place(program_[node.operands[0]]);
      default: return 0;
    }
  }

 private:
  void note_argument(const Parameter& parameter, const ArgumentFacts& facts) {
    variables_[parameter.first] = facts.alignment;
    for (unsigned axis = 0; axis < parameter.axes(); ++axis) {
      const int size = low_zeros(program_.variables[parameter.first].type->element->size);
      const bool is_unit = facts.is_unit(parameter, axis);
      variables_[parameter.extent(axis)] = is_unit ? facts.extent_zeros : 0;
      variables_[parameter.stride(axis)] = is_unit ? 0 : std::max(facts.alignment - size, 0);
    }
  }

  int of_place(const Node& place) const {
    if (!place.is(Op::element) || is_part(program_, place)) return 0;
    int zeros = (*this)[place.operands[0]];
    for (std::size_t k = 1; k < place.operands.size(); k += 3)
      zeros = std::min(zeros, (*this)[place.operands[k]] + (*this)[place.operands[k + 2]] +
                                  low_zeros(place.type->size));
    return zeros;
  }

  const Program& program_;
  std::vector<int> variables_;
};

}  // namespace kiln::detail::untyped::tile_compiler
