// Makes a kernel's floats round the same whichever of its numbers are constants. A compiler fuses a
// product with a sum wherever it finds the two together, and a constant can bring them together: it
// unrolls a loop, or settles a branch. So kiln chooses the fused products itself, and forbids the
// rest.
#pragma once

#include <optional>
#include <vector>

#include <kiln/ast/analysis/cost.hpp>
#include <kiln/ast/analysis/definitions.hpp>
#include <kiln/ast/captures/lift_numbers.hpp>

namespace kiln::detail {

class RoundingPinner {
 public:
  /// Without `forbids_fusing`, the compiler must be told by other means to fuse nothing more.
  RoundingPinner(Program& program, bool forbids_fusing)
      : program_(program), forbids_fusing_(forbids_fusing) {}

  void run() {
    name_factors();
    std::vector<std::optional<Factors>> factors(program_.nodes.size());
    Table was_product(program_.nodes.size());  // A division may become one, but is never fused.
    for_each_node(program_, [&](NodeId id, const Node& node) {
      was_product[id] = node.is(Op::multiply);
      if (node.type->is_float()) factors[id] = factors_of(id);
    });
    NodeIds old_ids;  // Of each new node.
    Rewriter(program_).run([&](NodeId id, Node& node) {
      const auto product = [&](NodeId operand) {
        const auto& named = factors[old_ids[operand]];
        return named                                ? named_product(*named)
               : was_product[old_ids[operand]] != 0 ? own_product(operand)
                                                    : std::nullopt;
      };
      const NodeId result =
          node.type->is_float() ? pin(node, product) : add_node(program_, std::move(node));
      old_ids.resize(program_.nodes.size(), id);
      return result;
    });
  }

 private:
  /// Variables that never change, and whose product a value is.
  struct Factors {
    VariableId a, b;
  };
  using Product = std::optional<std::array<NodeId, 2>>;

  /// Gives variables to the factors of each product that is kept in a fixed variable, or in a part
  /// of one. A sum that comes later can then use those.
  void name_factors() {
    const Definitions definitions(program_);
    values_.assign(program_.variables.size(), no_node);
    replace_statements(program_, [&](Statement& statement, Region& out) {
      if (statement.kind == Statement::Kind::declare && statement.value != no_node) {
        const VariableId variable = program_[statement.target].variable();
        if (definitions.is_fixed(variable))
          values_[variable] = statement.value = name_factors(statement.value, statement.where, out);
      }
      out.push_back(std::move(statement));
    });
    for_each_statement(program_, [&](const Statement& statement) {
      if (statement.kind != Statement::Kind::declare) return;
      const VariableId variable = program_[statement.target].variable();
      if (variable < values_.size() && values_[variable] != no_node)
        values_[variable] = source_of(values_[variable]);
    });
  }

  NodeId name_factors(NodeId value, SourceLocation where, Region& out) {
    Node node = program_[value];
    if (!is_product(node) && !node.is(Op::construct)) return value;
    for (NodeId& operand : node.operands) {
      if (node.is(Op::construct)) {
        operand = name_factors(operand, where, out);
      } else {
        const NodeId factor = make_variable(program_, {node.type, Role::temporary});
        out.push_back({.kind = Statement::Kind::declare,
                       .target = factor,
                       .value = std::exchange(operand, factor),
                       .where = where});
      }
    }
    return node.operands == program_[value].operands ? value : add_node(program_, std::move(node));
  }

  static bool is_product(const Node& node) {
    return node.is(Op::multiply) && node.type->is_float();
  }

  /// Looks through fixed variables and their parts, for the expression that gave the value.
  NodeId source_of(NodeId id) const {
    const Node& node = program_[id];
    if (node.is(Op::variable)) {
      const VariableId variable = node.variable();
      return variable < values_.size() && values_[variable] != no_node ? values_[variable] : id;
    }
    if (!node.is(Op::member)) return id;
    const NodeId whole = source_of(node.operands[0]);
    const std::uint32_t field = node.get<FieldIndex>().field;
    const bool is_known = whole != node.operands[0] && program_[whole].is(Op::construct) &&
                          field < program_[whole].operands.size();
    return is_known ? source_of(program_[whole].operands[field]) : id;
  }

  std::optional<Factors> factors_of(NodeId id) const {
    const NodeId source = source_of(id);
    if (source == id || !is_product(program_[source])) return std::nullopt;
    const NodeIds& factors = program_[source].operands;
    return Factors{program_[factors[0]].variable(), program_[factors[1]].variable()};
  }

  Product named_product(Factors factors) {
    return {{make_name(program_, factors.a), make_name(program_, factors.b)}};
  }

  Product own_product(NodeId id) const {
    const Node& node = program_[id];
    return {{node.operands[0], node.operands[1]}};
  }

  NodeId pin(Node& node, Callback<Product(NodeId)> product) {
    const auto apply = [&](Op op, NodeIds operands) {
      return add_node(program_, {op, node.type, std::move(operands), {}, node.where});
    };
    if (node.is(Op::add) || node.is(Op::subtract)) {
      const auto signed_as_right = [&](NodeId value) {
        return node.is(Op::add) ? value : apply(Op::negate, {value});
      };
      if (const Product left = product(node.operands[0]))
        return apply(Op::fma, {(*left)[0], (*left)[1], signed_as_right(node.operands[1])});
      if (const Product right = product(node.operands[1]))
        return apply(Op::fma, {signed_as_right((*right)[0]), (*right)[1], node.operands[0]});
      if (forbids_fusing_)
        return apply(Op::lone_sum, {node.operands[0], signed_as_right(node.operands[1])});
    }
    if (!forbids_fusing_) return add_node(program_, std::move(node));
    if (node.is(Op::multiply)) return apply(Op::lone_product, node.operands);
    // The compiler would make this a product too, and fuse that.
    if (node.is(Op::divide) && is_exact_divisor(program_[node.operands[1]])) {
      const auto inverse =
          std::bit_cast<std::uint64_t>(1 / float_value(program_[node.operands[1]]));
      const NodeId factor =
          make_cast(program_, make_constant(program_, types::f64, inverse), *node.type);
      return apply(Op::lone_product, {node.operands[0], factor});
    }
    // A compiler computes a function of a constant in its own way.
    for (NodeId& operand : node.operands) {
      if (is_library_call(node) && program_.type(operand).is_float())
        operand = add_node(program_, {Op::opaque, &program_.type(operand), {operand}});
    }
    return add_node(program_, std::move(node));
  }

  Program& program_;
  bool forbids_fusing_;
  NodeIds values_;  ///< Of the fixed variables.
};

/// Needs a finished program, for a GPU. Leaves no plain sum or product of floats.
inline void pin_rounding(Program& program) { RoundingPinner(program, true).run(); }

/// Needs a finished program. Leaves an `fma` for each product that `pin_rounding` would fuse.
inline void fuse_products(Program& program) { RoundingPinner(program, false).run(); }

}  // namespace kiln::detail
