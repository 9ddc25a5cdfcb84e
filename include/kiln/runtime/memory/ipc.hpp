// Device memory that several processes use.
#pragma once

#include <array>
#include <cstdint>

#include <kiln/runtime/memory/memory.hpp>

namespace kiln {
namespace detail {

struct IpcAddress {
  std::array<char, 64> handle{};  ///< The driver's, for the whole allocation.
  std::array<char, 16> gpu{};     ///< The UUID of the GPU that holds the memory.
  Index offset = 0;               ///< In bytes.
  std::int64_t process = 0;
};

template <int N>
struct IpcFields {
  std::uint64_t signature = 0;  ///< See `ipc_signature`.
  IpcAddress address;
  Layout<N> layout;
};

KILN_API IpcAddress export_address(const void* data, const Provenance& memory,
                                   SourceLocation where);
/// The result's data is the start of the allocation.
KILN_API Buffer open_address(const IpcAddress& address, SourceLocation where);

/// Tells apart most element types and ranks that one process might take for another.
template <class T, int N>
inline constexpr std::uint64_t ipc_signature =
    std::uint64_t{sizeof(T)} << 32 | N << 8 | std::is_floating_point_v<T> << 2 |
    (std::is_signed_v<T> || SignedLike<T>) << 1 | 1;

}  // namespace detail

/// Plain bytes that name a view. Send them to another process by any means.
template <class T, int N = 1>
class IpcHandle {
  friend detail::IpcFields<N>& fields_of(IpcHandle& handle) { return handle.fields_; }
  friend const detail::IpcFields<N>& fields_of(const IpcHandle& handle) { return handle.fields_; }

  detail::IpcFields<N> fields_;
};

/// Waits for all of kiln's work, and names any view of an array in `Memory::shareable`. The array
/// must outlive its use by other processes. It needs a GPU.
template <detail::DeviceArray X>
auto export_ipc(X&& array, KILN_WHERE) {
  const auto view = view_of(std::forward<X>(array));
  using T = typename decltype(view)::element_type;
  constexpr int rank = decltype(view)::rank;
  IpcHandle<T, rank> handle;
  fields_of(handle) = {detail::ipc_signature<T, rank>, {}, layout_of(view)};
  if (view.size() != 0)
    fields_of(handle).address = detail::export_address(view.data(), provenance_of(view), where);
  return handle;
}

/// Maps the view that another process exported, while the result lives. If the current device
/// cannot map it, the result is on the GPU that holds it, and `copy` brings it over.
template <class T, int N>
[[nodiscard]] ForeignArray<T, N> open_ipc(const IpcHandle<T, N>& handle, KILN_WHERE) {
  const auto& [signature, address, layout] = fields_of(handle);
  if (signature != detail::ipc_signature<T, N>) {
    detail::fail<Error>(where, {"this IpcHandle is not what export_ipc gave for this element type "
                                "and rank. Give both processes the same IpcHandle<T, N>"});
  }
  if (detail::byte_count(layout.extents, sizeof(T), where) == 0) return {{nullptr, layout, {}}, {}};
  detail::Buffer claim = detail::open_address(address, where);
  void* const first = static_cast<std::byte*>(claim.data()) + address.offset;
  const View<T, N> view(static_cast<T*>(first), layout, claim.provenance());
  return {view, std::move(claim)};
}

}  // namespace kiln
