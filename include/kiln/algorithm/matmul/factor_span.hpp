// A factor as a kernel sees it: an element at a time, or a tile.
#pragma once

#include <kiln/algorithm/matmul/tile_functions.hpp>
#include <kiln/algorithm/matmul/tile_scheduler.hpp>

namespace kiln::detail::untyped::matmul {

/// The constructor declares kernel parameters for the factor's leaves.
class FactorSpan {
 public:
  FactorSpan(const Input& input, const gemm::FactorForm& form)
      : input_(input), form_(form), leaves_(input) {}

  const Type& type() const { return *input_.type; }
  /// Whether the factor's first array has the lines, and not the depth, as its last axis.
  bool is_transposed() const {
    for (std::size_t k = 0; k < input_.leaves.size(); ++k) {
      if (is_array(k)) return form_.leaf(k).is_transposed;
    }
    return false;
  }

  void promise_forms() const {
    for (std::size_t k = 0; k < input_.leaves.size(); ++k) {
      const gemm::LeafForm form = form_.leaf(k);
      if (input_.leaves[k].has_memory())
        promise(leaves_.leaves()[k], {form.is_contiguous, form.is_aligned, true});
    }
  }

  /// The element must exist. A check for each short row would slow a core's product by a tenth.
  Value at(const Corner& batch, const Value& line, const Value& depth) const {
    return element(batch, line, depth, [&](std::size_t k) {
      const Builder builder = Builder::current();
      Shape unchecked = leaves_.leaves()[k];
      NodeIds all{matrix_index(k, 0, batch.outer_batch), matrix_index(k, 1, batch.inner_batch)};
      for (const NodeId index : indices(k, line, depth)) all.push_back(index);
      for (NodeId& extent : unchecked.extents) extent = builder.integer(unknown_extent);
      return builder.perform(unchecked.element(all));
    });
  }

  /// `lines` x `length` elements from (`line`, `depth`) on, and 0 outside the factor, which is
  /// `all_lines` x `all_depth`.
  AnyTile tile(const Corner& batch, const Value& line, int lines, const Value& all_lines,
               const Value& depth, int length, const Value& all_depth) const {
    std::vector<AnyTile> operands;
    operands.reserve(input_.leaves.size() + 2);
    for (std::size_t k = 0; k < input_.leaves.size(); ++k) {
      if (is_array(k)) operands.push_back(load(k, batch, line, lines, depth, length));
    }
    if (!form_.is_expression) return operands.front();
    operands.push_back(offsets_along(0, lines));
    operands.push_back(offsets_along(1, length));
    std::vector<const AnyTile*> pointers;
    for (const AnyTile& operand : operands) pointers.push_back(&operand);

    const Value lines_left = as_int(min(all_lines - line, lines));
    const Value depth_left = as_int(min(all_depth - depth, length));
    const auto evaluate = [&](bool is_inside) {
      return tiles::map(type(), pointers, [&](const NodeIds& x) {
        const Value i = value_of(x[x.size() - 2]), j = value_of(x.back());
        Value result = zero(type());
        if_(is_inside || (i < lines_left && j < depth_left), [&] {
          std::size_t next = 0;
          result = element(batch, line + i, depth + j, [&](std::size_t) { return x[next++]; });
        });
        return node_of(result);
      });
    };
    // What the expression makes of padding need not be 0, and may be an error.
    AnyTile result = zero_tile(type(), {lines, length});
    if_(
        lines_left == lines && depth_left == length, [&] { tiles::assign(result, evaluate(true)); },
        [&] { tiles::assign(result, evaluate(false)); });
    return result;
  }

 private:
  bool is_array(std::size_t k) const { return is_shaped_array(input_.leaves[k]); }

  /// A leaf that has one matrix along an axis shares it among all.
  NodeId matrix_index(std::size_t k, std::size_t axis, const Value& index) const {
    const Value count = value_of(leaves_.leaves()[k].extents[axis]);
    return Builder::current().snapshot(node_of(min(index, count - 1)));
  }

  Shape matrix(std::size_t k, const Corner& batch) const {
    const Shape outer = leaves_.leaves()[k].row(matrix_index(k, 0, batch.outer_batch));
    return outer.row(matrix_index(k, 1, batch.inner_batch));
  }

  NodeIds indices(std::size_t k, const Value& line, const Value& depth) const {
    const gemm::LeafForm form = form_.leaf(k);
    const NodeId i = form.repeats_lines ? node_of(Index{0}) : node_of(line);
    const NodeId j = form.repeats_depth ? node_of(Index{0}) : node_of(depth);
    return form.is_transposed ? NodeIds{j, i} : NodeIds{i, j};
  }

  AnyTile load(std::size_t k, const Corner& batch, const Value& line, int lines, const Value& depth,
               int length) const {
    const gemm::LeafForm form = form_.leaf(k);
    std::array<Index, 2> extents{form.repeats_lines ? 1 : lines, form.repeats_depth ? 1 : length};
    if (form.is_transposed) std::swap(extents[0], extents[1]);
    const AnyTile stored = tiles::load(matrix(k, batch), indices(k, line, depth), extents,
                                       node_of(zero(*input_.leaves[k].type)));
    return form.is_transposed ? tiles::transpose(stored) : stored;
  }

  /// `of_array` gives the value of each leaf that is an array with axes.
  Value element(const Corner& batch, const Value& line, const Value& depth,
                Callback<NodeId(std::size_t)> of_array) const {
    NodeIds values;
    for (std::size_t k = 0; k < input_.leaves.size(); ++k) {
      values.push_back(is_array(k) ? of_array(k)
                                   : leaves_.read(k, nodes_of({batch.outer_batch, batch.inner_batch,
                                                               line, depth})));
    }
    return element_of(input_, values.data());
  }

  const Input& input_;
  const gemm::FactorForm& form_;
  InputSpan leaves_;
};

}  // namespace kiln::detail::untyped::matmul
