// `TensorMap<T, N>`: an array as the copy engine sees it.
#pragma once

#include <array>
#include <string>

#include <kiln/core/abi/device_abi.hpp>
#include <kiln/tile/shared_tile.hpp>

namespace kiln {

template <class T, int N = 2>
class TensorMap;

namespace detail {

static_assert(sizeof(kiln_TensorMap) == types::tensor_map.size);

struct MappedArray {
  const void* data;
  LayoutRef layout;
  int element_bytes;
  bool is_stored_to = false;
};

/// Why the copy engine cannot address the array, or nothing if it can.
KILN_API std::string unmappable(const MappedArray& array);

/// Describes the array for the tiles that the kernel moves through this argument.
KILN_API kiln_TensorMap encode_tensor_map(MappedArray array, const ArgumentPlace& place);

/// A tensor map is read where the launch put it, so this names the parameter and never copies it.
class MapParameter {
 public:
  MapParameter()
      : node_(Builder::current().add_parameter(types::tensor_map)[0]),
        index_(Builder::current().program().kernel().parameters.size() - 1),
        point_(Builder::current().trace().now()),
        where_(Builder::current().where()) {}

  NodeId node() const {
    Builder::current().trace().check_visible(point_, where_);
    return node_;
  }

  /// Notes the rows and columns that one copy moves, which the descriptor must hold.
  void use_box(std::array<int, 2> box, bool stores, SourceLocation where) const {
    std::vector<Parameter>& parameters = Builder::current(where).program().kernel().parameters;
    node();
    for (Parameter& part : parameters) {
      if (part.argument != parameters[index_].argument) continue;
      demand(part.box == box || part.box[0] == 0, where,
             {"this tensor map already moves boxes of ", describe_matrix(part.box[0], part.box[1]),
              ", and this tile needs ", describe_matrix(box[0], box[1]),
              ". Pass the array twice, with a TensorMap for each shape of tile"});
      part.box = box;
      part.is_stored_to |= stores;
    }
  }

 private:
  NodeId node_;
  std::size_t index_;
  InsertionPoint point_;
  SourceLocation where_;
};

template <class T, int N>
struct Binding<TensorMap<T, N>> {
  static TensorMap<T, N> declare() { return TensorMap<T, N>(MapParameter()); }

  /// The argument is checked as that of a `Span` is.
  template <class Host>
  static ArrayArgument<kiln_TensorMap> pack(Host& argument, const ArgumentPlace& place) {
    const auto view = Binding<Span<T, N>>::pack(argument, place);
    if (place.stream != nullptr)
      check_argument(place.kernel, place.index, view.memory, *place.stream, place.where);
    const ViewRef array = unpack_view(as_argument(view), N, sizeof(T));
    return {encode_tensor_map({array.data, array.layout, sizeof(T)}, place), view.memory};
  }
};

}  // namespace detail

/// A kernel's parameter, for an `Array` or a `View` that `tma_load` and `tma_store` move tiles of.
/// The tiles span its last two axes. Each launch builds the descriptor.
template <class T, int N>
class TensorMap {
  static_assert(N >= 2 && N <= 5, "kiln: a TensorMap has 2 to 5 axes. Reshape the array");

 public:
  using value_type = std::remove_const_t<T>;
  static constexpr int rank = N;

  explicit TensorMap(const detail::MapParameter& parameter) : parameter_(parameter) {}

  Var<Index> extent(int axis,
                    detail::SourceLocation where = detail::SourceLocation::current()) const {
    using namespace detail;
    demand(axis >= 0 && axis < N, where, {"a tensor map of rank ", N, " has no axis ", axis});
    const NodeIds operands{parameter_.node(), node_of(N - 1 - axis)};
    return Var<Index>(FromNode{Builder::current().apply(Op::map_extent, types::i64, operands)});
  }

 private:
  friend const detail::MapParameter& parameter_of(const TensorMap& map) { return map.parameter_; }

  detail::MapParameter parameter_;
};

/// Whether an array can go to a `TensorMap`: it is not empty, its last axis is contiguous, and its
/// start and its other strides are positive multiples of 16 bytes. For one that
/// `is_stored_to`, so is the length of its rows.
template <detail::DeviceArray X>
bool fits_tensor_map(const X& array, bool is_stored_to = false) {
  const auto view = view_of(array);
  return detail::unmappable({view.data(), layout_of(view), sizeof(element_t<X>), is_stored_to})
      .empty();
}

}  // namespace kiln
