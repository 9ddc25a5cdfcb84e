#pragma once

#include <algorithm>
#include <numeric>

#include <kiln/ast/builder/span.hpp>
#include <kiln/ast/builder/trace.hpp>
#include <kiln/ast/checks/local_limit.hpp>
#include <kiln/ast/fold.hpp>
#include <kiln/core/abi/site.hpp>
#include <kiln/core/layout.hpp>

namespace kiln::detail {

/// Arithmetic on indices, folded at once so that shapes that are constant stay constants.
inline NodeId index_math(Op operation, NodeIds operands, const Type& type = types::i64) {
  const Builder builder = Builder::current();
  Node node{operation, &type, std::move(operands), {}, builder.where()};
  Program& program = builder.program();
  const auto is_host_number = [&](NodeId id) { return program[id].is_host_number; };
  if (std::ranges::none_of(node.operands, is_host_number)) return fold(program, node);
  if (builder.trace().numbers_may_vary) return add_node(program, std::move(node));
  // A constant that is folded from host numbers is a host number too, so that a bundle's general
  // form can take it as an argument.
  const std::size_t first_new = program.nodes.size();
  const NodeId result = fold(program, node);
  if (result >= first_new && program[result].is(Op::constant))
    program.nodes[result].is_host_number = true;
  return result;
}

inline NodeId index_test(Op operation, NodeId a, NodeId b) {
  return index_math(operation, {a, b}, types::boolean);
}

/// Makes the kernel raise `Exception` unless `holds`. The message shows `a` and `b`.
template <class Exception>
void require_shape(Op operation, NodeId holds, const char* message, NodeId a, NodeId b) {
  const Builder builder = Builder::current();
  if (builder.known_integer(holds) != 1)
    builder.require(operation, holds, raise_as<Exception>, message, a, b);
}

/// A copy of the pointer `data`. The checks that have been made since the program had `first` nodes
/// name it as what they guard, so that in an arm of `select` they wait with it.
inline NodeId guarded_copy(NodeId data, std::size_t first) {
  const Builder builder = Builder::current();
  Program& program = builder.program();
  NodeId copy = data;
  for (std::size_t id = first; id < program.nodes.size(); ++id) {
    if (!program.nodes[id].is(Category::requirement)) continue;
    if (copy == data) copy = builder.snapshot(data);
    program.nodes[id].attribute = VariableRef{program[copy].variable()};
  }
  return copy;
}

inline std::size_t node_count() { return Builder::current().program().nodes.size(); }

inline NodeId index_product(const NodeIds& factors) {
  NodeId result = Builder::current().integer(1);
  for (const NodeId factor : factors) result = index_math(Op::multiply, {result, factor});
  return result;
}

KILN_API NodeId Shape::element(const NodeIds& indices) const {
  const Builder builder = Builder::current();
  NodeIds operands(1 + 3 * indices.size(), data);
  for (std::size_t axis = 0; axis < indices.size(); ++axis)
    std::ranges::copy(std::array{indices[axis], extents[axis], strides[axis]},
                      &operands[1 + 3 * axis]);
  return builder.apply(Op::element, *builder.type(data).element, std::move(operands));
}

KILN_API NodeId Shape::first_element() const {
  const std::size_t first = node_count();
  const NodeId zero = Builder::current().integer(0);
  require_shape<ShapeError>(Op::require, index_test(Op::greater, size(), zero),
                            "an empty span has no least or greatest element", zero, zero);
  return unbounded(guarded_copy(data, first)).element({zero});
}

KILN_API NodeId Shape::size() const { return index_product(extents); }

KILN_API Shape Shape::row(NodeId index) const {
  const Builder builder = Builder::current();
  const NodeId first = element({index});
  return {builder.apply(Op::address, builder.type(data), {first}),
          {extents.begin() + 1, extents.end()},
          {strides.begin() + 1, strides.end()}};
}

KILN_API Shape Shape::sliced(std::size_t axis, NodeId first, NodeId extent, NodeId step) const {
  // An empty slice may start just outside the array, so the start is not checked.
  const Shape line{data, {Builder::current().integer(unknown_extent)}, {strides[axis]}};
  Shape result = *this;
  result.data = line.row(first).data;
  result.extents[axis] = extent;
  result.strides[axis] = index_math(Op::multiply, {strides[axis], step});
  return result;
}

KILN_API Shape Shape::transposed() const {
  Shape result = *this;
  std::reverse(result.extents.begin(), result.extents.end());
  std::reverse(result.strides.begin(), result.strides.end());
  return result;
}

/// Replaces a constant -1 with the extent that makes `count` elements.
inline void infer_extents(NodeIds& extents, NodeId count) {
  const Builder builder = Builder::current();
  const NodeId zero = builder.integer(0);
  const NodeId one = builder.integer(1);
  NodeId* inferred = nullptr;
  for (NodeId& extent : extents) {
    if (inferred == nullptr && builder.known_integer(extent) == -1) {
      inferred = &extent;
      extent = one;
    }
    require_shape<ShapeError>(Op::require, index_test(Op::greater_equal, extent, zero),
                              "cannot reshape to an extent of {}. Only one may be a constant -1",
                              extent, zero);
  }
  if (inferred != nullptr)
    *inferred = index_math(Op::divide, {count, index_math(Op::max, {index_product(extents), one})});
  require_shape<ShapeError>(Op::require, index_test(Op::equal, count, index_product(extents)),
                            "cannot reshape {} elements to a shape that holds {}", count,
                            index_product(extents));
}

/// The distance between neighbours in row-major order. The kernel raises if that varies.
inline NodeId even_spacing(const Shape& shape) {
  const Builder builder = Builder::current();
  const NodeId one = builder.integer(1);
  const auto is_single = [&](std::size_t axis) {
    return index_test(Op::equal, shape.extents[axis], one);
  };
  // The stride of an axis of extent 1 means nothing.
  NodeId spacing = shape.strides.empty() ? one : shape.strides.front();
  for (std::size_t axis = 1; axis < shape.extents.size(); ++axis)
    spacing = index_math(Op::select, {is_single(axis), spacing, shape.strides[axis]});

  const Shape dense = Shape::row_major(shape.data, shape.extents);
  const NodeId is_empty = index_test(Op::equal, shape.size(), builder.integer(0));
  for (std::size_t axis = 0; axis + 1 < shape.extents.size(); ++axis) {
    const NodeId wanted = index_math(Op::multiply, {dense.strides[axis], spacing});
    const NodeId is_even = index_test(Op::equal, shape.strides[axis], wanted);
    require_shape<ShapeError>(
        Op::require,
        index_test(Op::logical_or, is_even, index_test(Op::logical_or, is_single(axis), is_empty)),
        "cannot reshape a span with gaps: a stride is {} where {} is needed", shape.strides[axis],
        wanted);
  }
  return spacing;
}

KILN_API Shape Shape::reshaped(NodeIds new_extents) const {
  const std::size_t first = node_count();
  infer_extents(new_extents, size());
  const NodeId spacing = even_spacing(*this);
  Shape result = row_major(guarded_copy(data, first), std::move(new_extents));
  for (NodeId& stride : result.strides) stride = index_math(Op::multiply, {stride, spacing});
  return result;
}

KILN_API Shape Shape::broadcast(const NodeIds& new_extents) const {
  const NodeId zero = Builder::current().integer(0);
  const NodeId one = Builder::current().integer(1);
  Shape result{data, new_extents, NodeIds(new_extents.size() - extents.size(), zero)};
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    const NodeId wanted = new_extents[result.strides.size()];
    const NodeId repeats = index_test(Op::equal, extents[axis], one);
    require_shape<ShapeError>(
        Op::require,
        index_test(Op::logical_or, repeats, index_test(Op::equal, extents[axis], wanted)),
        "cannot copy an axis of extent {} to one of extent {}", extents[axis], wanted);
    result.strides.push_back(index_math(Op::select, {repeats, zero, strides[axis]}));
  }
  return result;
}

KILN_API Shape Shape::reinterpreted(const Type& pointer) const {
  const Builder builder = Builder::current();
  const std::size_t first = node_count();
  const Type& from = *builder.type(data).element;
  const Type& to = *pointer.element;
  const NodeId zero = builder.integer(0);
  const NodeId one = builder.integer(1);
  Shape result = *this;
  result.data = builder.convert(data, pointer);

  if (from.size != to.size) {
    // In lowest terms, so that the usual cases need only a product or only a quotient.
    const std::size_t unit = std::gcd(from.size, to.size);
    const NodeId more = builder.constant(types::i64, from.size / unit);
    const NodeId fewer = builder.constant(types::i64, to.size / unit);
    const auto rescaled = [&](NodeId count) {
      return index_math(Op::divide, {index_math(Op::multiply, {count, more}), fewer});
    };
    for (std::size_t axis = 0; axis < extents.size(); ++axis) {
      const bool is_last = axis + 1 == extents.size();
      const NodeId rest = index_math(Op::modulo, {strides[axis], fewer});
      const NodeId fits = is_last ? index_test(Op::equal, strides[axis], one)
                                  : index_test(Op::equal, to.size == unit ? zero : rest, zero);
      require_shape<ShapeError>(
          Op::require,
          index_test(Op::logical_or, fits, index_test(Op::less_equal, extents[axis], one)),
          is_last ? "as<U> cannot change the element size: the last stride is {}, not {}"
                  : "as<U> cannot change the element size: a stride is {}, not a multiple of {}",
          strides[axis], is_last ? one : fewer);
      result.strides[axis] = is_last ? one : rescaled(strides[axis]);
    }
    result.extents.back() = rescaled(extents.back());
  }

  if (to.alignment > from.alignment) {
    const NodeId alignment = builder.constant(types::i64, to.alignment);
    const NodeId excess =
        index_math(Op::bit_and, {builder.apply(Op::address_bits, types::i64, {data}),
                                 builder.constant(types::i64, to.alignment - 1)});
    require_shape<ShapeError>(
        Op::require,
        index_test(Op::logical_or, index_test(Op::equal, excess, zero),
                   index_test(Op::equal, result.size(), zero)),
        "as<U> got a span that starts {} bytes past a multiple of {}, which is the alignment of U",
        excess, alignment);
  }
  result.data = guarded_copy(result.data, first);
  return result;
}

KILN_API Shape Shape::row_major(NodeId data, NodeIds extents) {
  NodeIds strides;
  for (auto axis = extents.begin(); axis != extents.end(); ++axis) {
    strides.push_back(index_product({axis + 1, extents.end()}));
  }
  return {data, std::move(extents), std::move(strides)};
}

KILN_API Shape Shape::unbounded(NodeId data) {
  const Builder builder = Builder::current();
  return {data, {builder.integer(unknown_extent)}, {builder.integer(1)}};
}

KILN_API Shape Shape::from_parts(const NodeIds& parts) {
  const auto strides = parts.end() - static_cast<std::ptrdiff_t>(parts.size() / 2);
  return {parts.front(), {parts.begin() + 1, strides}, {strides, parts.end()}};
}

KILN_API Shape declare_array(const Type& pointer, Role role, std::span<const Index> extents,
                             std::size_t alignment, SourceLocation where) {
  const Builder builder = Builder::current(where);
  const Type& element = *pointer.element;
  NodeIds extent_nodes;
  auto bytes = static_cast<Index>(element.size);
  for (const Index extent : extents) {
    if (extent < 0 || __builtin_mul_overflow(bytes, extent, &bytes) || bytes > INT32_MAX) {
      fail<TraceError>(builder.where(),
                       {"a kernel cannot declare an array of shape ", describe(extents),
                        ". Extents cannot be negative, and the whole must be under 2 GiB"});
    }
    extent_nodes.push_back(builder.integer(extent));
  }
  Variable array{
      .type = &pointer, .role = role, .alignment = std::max(alignment, element.alignment)};
  if (role == Role::dynamic_array) {
    const NodeId length = builder.apply(Op::divide, types::u32,
                                        {builder.apply(Op::dynamic_shared_bytes, types::u32, {}),
                                         builder.constant(types::u32, element.size)});
    extent_nodes.push_back(builder.convert(length, types::i64));
  } else {
    array.count = static_cast<std::size_t>(element_count(extents));
  }
  if (role == Role::local_array) builder.on_finish<check_local_limit>();
  return Shape::row_major(builder.trace().declare(std::move(array)), std::move(extent_nodes));
}

KILN_API untyped::Span::Span(const Shape& shape) {
  parts_.reserve(1 + 2 * shape.extents.size());
  parts_.emplace_back(shape.data);
  for (const NodeId extent : shape.extents) parts_.emplace_back(extent);
  for (const NodeId stride : shape.strides) parts_.emplace_back(stride);
}

KILN_API untyped::Span::Span(const Shape& shape, std::string name) {
  Program& program = Builder::current().program();
  if (const Node& data = program[shape.data]; data.is(Op::variable)) {
    Variable& array = program.variables[data.variable()];
    const bool is_new = array.is_array() && array.role != Role::dynamic_array && array.name.empty();
    if (is_new) array.name = shape.extents.size() == 1 ? std::exchange(name, {}) : name + "_data";
  }
  const auto first = program.variables.size();
  const auto add = [&](NodeId part) {
    const Handle& handle = parts_.emplace_back(part);
    if (!name.empty()) handle.place();
  };
  parts_.reserve(1 + 2 * shape.extents.size());
  add(shape.data);
  for (const NodeId extent : shape.extents) add(extent);
  for (const NodeId stride : shape.strides) add(stride);
  if (name.empty()) return;
  program.variables[first].name = std::move(name);
  program.variables[first].span_rank = static_cast<int>(rank());
}

KILN_API untyped::Span& untyped::Span::operator=(const untyped::Span& other) {
  if (this == &other) return *this;
  for (std::size_t k = 0; k < parts_.size(); ++k) {
    const NodeId value = other.parts_[k].place(Role::temporary);
    Builder::current().assign(parts_[k].place(), value);
  }
  return *this;
}

KILN_API Shape untyped::Span::shape(bool is_last_use) const {
  const Handle* part = parts_.data();
  const auto next = [&] { return is_last_use ? part++->take() : part++->place(Role::temporary); };
  Shape result{next(), NodeIds(rank()), NodeIds(rank())};
  std::ranges::generate(result.extents, next);
  std::ranges::generate(result.strides, next);
  return result;
}

KILN_API untyped::Value& untyped::Span::at(NodeIds indices) const {
  for (NodeId& index : indices) index = Builder::current().convert(index, types::i64);
  return Value::at(shape().element(indices));
}

KILN_API untyped::Span untyped::Span::row(const Operand& index) const {
  const NodeId number = Builder::current().convert(index.node(), types::i64);
  return Span(shape().row(number));
}

KILN_API NodeId untyped::Span::along(NodeId axis, std::size_t first) const {
  const Builder builder = Builder::current();
  const auto part = [&](std::size_t k) { return parts_[first + k].place(Role::temporary); };
  if (const auto known = builder.known_integer(axis)) {
    demand(static_cast<std::size_t>(*known) < rank(), {},
           {"a span of rank ", rank(), " has no axis ", *known, ". Axes are counted from 0"});
    return part(static_cast<std::size_t>(*known));
  }

  axis = builder.snapshot(builder.convert(axis, types::i64));
  const NodeId axes = builder.constant(types::i64, rank());
  const NodeId is_valid =
      index_test(Op::logical_and, index_test(Op::greater_equal, axis, builder.integer(0)),
                 index_test(Op::less, axis, axes));
  require_shape<BoundsError>(Op::check, is_valid, "axis {} is out of range for a span of rank {}",
                             axis, axes);
  NodeId result = part(0);
  for (std::size_t k = 1; k < rank(); ++k) {
    const NodeId is_reached = index_test(Op::greater_equal, axis, builder.constant(types::i64, k));
    result = index_math(Op::select, {is_reached, part(k), result});
  }
  return result;
}

}  // namespace kiln::detail
