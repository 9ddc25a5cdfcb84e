#pragma once

#include <kiln/backend/cuda/tensor_map.hpp>
#include <kiln/runtime/device/devices.hpp>
#include <kiln/tile/untyped/tma.hpp>

namespace kiln::detail {

static_assert(sizeof(kiln_TensorMap) == types::tensor_map.size);

KILN_API std::string unmappable(const ViewRef& array, bool is_stored_to) {
  using untyped::chunk_bytes;
  constexpr Index widest_stride = Index{1} << 40;
  const auto [extents, strides] = array.layout;
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    if (extents[axis] < 1 || extents[axis] > INT32_MAX)
      return concat(
          {"its shape is ", describe(extents), ", and each extent must be 1 to ", INT32_MAX});
    if (extents[axis] == 1) continue;
    const Index bytes = strides[axis] * array.element_size;
    if (axis + 1 == extents.size()) {
      if (strides[axis] != 1)
        return concat({"its last stride is ", strides[axis], ", and must be 1"});
    } else if (bytes <= 0 || bytes % chunk_bytes != 0 || bytes >= widest_stride) {
      return concat({"the stride of axis ", axis, " is ", bytes,
                     " bytes, and must be a positive multiple of ", chunk_bytes});
    }
  }
  // A store writes whole chunks, even where a row ends within one.
  if (const Index bytes = extents.back() * array.element_size;
      is_stored_to && bytes % chunk_bytes != 0) {
    return concat(
        {"its rows have ", bytes, " bytes, and tma_store needs a multiple of ", chunk_bytes});
  }
  const Index excess = array.address() % chunk_bytes;
  return excess == 0 ? ""
                     : concat({"it starts ", excess, " bytes past a multiple of ", chunk_bytes});
}

KILN_API kiln_TensorMap make_tensor_map(const ViewRef& array, std::array<int, 2> box,
                                        DeviceState* device) {
  const auto [extents, strides] = array.layout;
  const std::size_t rank = extents.size();
  kiln_TensorMap map{{}, static_cast<char*>(const_cast<void*>(array.data)), {}, {1, 1, 1, 1, 1}};
  for (std::size_t k = 0; k < rank; ++k) {
    map.extents[k] = static_cast<int>(extents[rank - 1 - k]);
    // The stride of an axis with one element can be anything, but the driver checks it.
    const Index bytes =
        map.extents[k] == 1 ? untyped::chunk_bytes : strides[rank - 1 - k] * array.element_size;
    if (k > 0) map.strides[k - 1] = bytes;
  }
  CudaBackend* gpu = device != nullptr ? CudaBackend::of(device->backend) : nullptr;
  // An older GPU has no descriptors, and the launch will say so.
  if (gpu != nullptr && gpu->info().arch.sm >= 90)
    encode_tensor_map(*gpu, map.descriptor, map.data, {map.extents, rank}, map.strides,
                      static_cast<int>(array.element_size), box);
  return map;
}

KILN_API ArrayArgument<kiln_TensorMap> pack_tensor_map(const ViewRef& array,
                                                       const Provenance& memory,
                                                       const ArgumentPlace& place) {
  if (place.stream != nullptr)
    check_argument(place.kernel, place.index, memory, *place.stream, place.where);
  std::array<int, 2> box{};
  bool is_stored_to = false;
  for (const Parameter& parameter : program_of(place.kernel).kernel().parameters) {
    if (parameter.argument != place.index) continue;
    box = parameter.box;
    is_stored_to = parameter.is_stored_to;
  }
  if (box[0] == 0 || place.stream == nullptr) return {make_tensor_map(array, box, nullptr), memory};
  if (TraceContext* trace = TraceContext::innermost(); trace != nullptr && is_stored_to)
    trace->check_write(array.data, place.where);
  if (const std::string reason = unmappable(array, is_stored_to); !reason.empty()) {
    fail<LaunchError>(place.where, {"argument ", place.index + 1, " of ", label_of(place.kernel),
                                    " cannot be a TensorMap: ", reason,
                                    ". Use an array with padded rows, or pass it as a Span"});
  }
  return {make_tensor_map(array, box, &resolve(*place.stream).device), memory};
}

}  // namespace kiln::detail
