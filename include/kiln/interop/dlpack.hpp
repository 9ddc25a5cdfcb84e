// Arrays from and to DLPack, which PyTorch, JAX, CuPy and NumPy speak. It needs 0.6 or later.
#pragma once

#if __has_include(<dlpack/dlpack.h>)
#include <dlpack/dlpack.h>
#elif __has_include(<ATen/dlpack.h>)
#include <ATen/dlpack.h>
#else
#error "kiln: <kiln/interop/dlpack.hpp> needs dlpack.h. Install libdlpack-dev, or add its folder"
#endif

#include <cstdint>
#include <memory>
#include <optional>

#include <kiln/core/numbers/half.hpp>
#include <kiln/kiln.hpp>
#include <kiln/runtime/memory/memory.hpp>

namespace kiln {
namespace detail {

template <class T>
constexpr DLDataType dlpack_type() {
  constexpr std::uint8_t boolean = 6;                  // kDLBool, from DLPack 0.8.
  constexpr int e4m3fn = 10, e5m2 = 12, e8m0fnu = 14;  // kDLFloat8_*, from DLPack 1.1.
  const auto of = [](int code) {
    return DLDataType{static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * sizeof(T)), 1};
  };
  if constexpr (std::is_same_v<T, bool>) {
    return of(boolean);
  } else if constexpr (Integer<T>) {
    return of(std::is_signed_v<T> ? kDLInt : kDLUInt);
  } else if constexpr (std::is_floating_point_v<T> || std::is_same_v<T, Half>) {
    return of(kDLFloat);
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return of(kDLBfloat);
  } else if constexpr (requires { Element<T>::mantissa_bits; }) {
    constexpr int mantissa_bits = Element<T>::mantissa_bits;
    return of(mantissa_bits == 3 ? e4m3fn : mantissa_bits == 2 ? e5m2 : e8m0fnu);
  } else if constexpr (requires(T z) { z.real() + z.imag(); }) {
    return of(kDLComplex);
  } else {
    static_assert(always_false<T>,
                  "kiln: DLPack has no name for this element type. View it as numbers with as<U>");
    return {};
  }
}

/// As in "float32".
inline std::string describe(DLDataType type) {
  constexpr std::array names{"int", "uint", "float", "handle", "bfloat", "complex", "bool"};
  constexpr std::array byte_floats{"e3m4",     "e4m3", "e4m3b11fnuz", "e4m3fn",
                                   "e4m3fnuz", "e5m2", "e5m2fnuz",    "e8m0fnu"};
  const std::string lanes = type.lanes == 1 ? "" : concat({"x", type.lanes});
  if (type.code < names.size()) return concat({names[type.code], type.bits, lanes});
  if (const std::size_t format = type.code - names.size(); format < byte_floats.size())
    return concat({"float", type.bits, "_", byte_floats[format], lanes});
  return concat({"code ", type.code, ", bits ", type.bits, lanes});
}

inline DLDevice dlpack_device(const Provenance& memory) {
  const Device owner = device_of(memory);
  if (!owner.is_gpu() || memory.space == MemorySpace::pageable) return {kDLCPU, 0};
  if (memory.space == MemorySpace::pinned) return {kDLCUDAHost, 0};
  if (memory.space == MemorySpace::managed) return {kDLCUDAManaged, 0};
  return {kDLCUDA, owner.ordinal()};
}

template <class Managed>
concept VersionedTensor = requires(Managed& managed) { managed.version; };

inline constexpr std::uint64_t dlpack_read_only = 1;  // DLPACK_FLAG_BITMASK_READ_ONLY, from 1.0.

/// `Owner` is an `Array` or a `View`.
template <class Managed, class Owner>
Managed* export_tensor(Owner owner) {
  struct Export {
    Owner owner;
    Layout<Owner::rank> layout{};
    Managed managed{};
  };
  auto made = std::make_unique<Export>(Export{std::move(owner)});
  const auto view = view_of(made->owner);
  made->layout = layout_of(view);
  DLTensor& tensor = made->managed.dl_tensor;
  tensor.data = view.size() != 0 ? const_cast<typename Owner::value_type*>(view.data()) : nullptr;
  tensor.device = dlpack_device(provenance_of(view));
  tensor.ndim = Owner::rank;
  tensor.dtype = dlpack_type<typename Owner::value_type>();
  tensor.shape = made->layout.extents.data();
  tensor.strides = made->layout.strides.data();
  if constexpr (VersionedTensor<Managed>) {
    made->managed.version = {1, 0};
    if (std::is_const_v<typename decltype(view)::element_type>)
      made->managed.flags = dlpack_read_only;
  }
  made->managed.manager_ctx = made.get();
  made->managed.deleter = [](Managed* self) { delete static_cast<Export*>(self->manager_ctx); };
  return &made.release()->managed;
}

}  // namespace detail

/// Hands the array over: the tensor's deleter frees it. It does not wait for kiln's work. `Managed`
/// may be `DLManagedTensorVersioned`.
template <class Managed = DLManagedTensor, class T, int N>
[[nodiscard]] Managed* to_dlpack(Array<T, N>&& array) {
  return detail::export_tensor<Managed>(std::move(array));
}

/// Lends the elements: the tensor's deleter frees only the tensor. A versioned tensor of const
/// elements is read-only.
template <class Managed = DLManagedTensor, detail::DeviceArray X>
[[nodiscard]] Managed* to_dlpack(X&& array) {
  return detail::export_tensor<Managed>(view_of(std::forward<X>(array)));
}

/// A view of a tensor, whose element type and rank must be `T` and `N`.
template <class T, int N = 1>
View<T, N> view_of(const DLTensor& tensor,
                   detail::SourceLocation where = detail::SourceLocation::current()) {
  using namespace detail;
  constexpr DLDataType wanted = dlpack_type<std::remove_const_t<T>>();
  const DLDataType given = tensor.dtype;
  if (tensor.ndim != N || given.code != wanted.code || given.bits != wanted.bits ||
      given.lanes != 1) {
    fail<ShapeError>(where, {"this tensor holds ", describe(given), " at rank ", tensor.ndim,
                             ", but the view is for ", describe(wanted), " at rank ", N});
  }
  const DLDeviceType place = tensor.device.device_type;
  if (place != kDLCPU && place != kDLCUDA && place != kDLCUDAHost && place != kDLCUDAManaged) {
    fail<DeviceError>(where, {"this tensor is on DLPack's device type ", static_cast<int>(place),
                              ", but kiln takes only host and CUDA memory"});
  }
  // Until a GPU is open, kiln takes all memory for the host's.
  const DeviceScope scope(place == kDLCUDA ? Device::gpu(tensor.device.device_id, where)
                                           : Device::current());

  Indices<N> extents{};
  std::copy_n(tensor.shape, N, extents.begin());
  Layout<N> layout = row_major<N>(extents);
  if (tensor.strides != nullptr) std::copy_n(tensor.strides, N, layout.strides.begin());
  void* const first = static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
  return foreign_view(static_cast<T*>(first), layout, where);
}

/// Takes a `DLManagedTensor` or a `DLManagedTensorVersioned`, and calls its deleter after kiln's
/// work on it. That starts after the work so far on `producer`, if that is given. If this throws,
/// the tensor is still the caller's.
template <class T, int N = 1, class Managed>
[[nodiscard]] ForeignArray<T, N> from_dlpack(
    Managed* managed, const std::optional<StreamRef>& producer = {},
    detail::SourceLocation where = detail::SourceLocation::current()) {
  using detail::fail;
  if (managed == nullptr) fail<Error>(where, {"from_dlpack needs a tensor, but this one is null"});
  if constexpr (detail::VersionedTensor<Managed>) {
    if (managed->version.major != 1)
      fail<Error>(where, {"this tensor is DLPack ", managed->version.major, ", but kiln reads 1"});
    if (!std::is_const_v<T> && (managed->flags & detail::dlpack_read_only) != 0)
      fail<Error>(where, {"this tensor is read-only. Write from_dlpack<const T, N>"});
  }
  View<T, N> view = view_of<T, N>(managed->dl_tensor, where);
  if (producer)
    view = {view.data(), layout_of(view),
            detail::rehome(provenance_of(view), *producer, false, where)};
  const auto release = [](void* erased) {
    auto* const self = static_cast<Managed*>(erased);
    if (self->deleter != nullptr) self->deleter(self);
  };
  return {view, detail::hold_until_idle(release, managed, provenance_of(view))};
}

}  // namespace kiln
