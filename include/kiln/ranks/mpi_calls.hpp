// MPI's errors and types, and the memory that it can take.
#pragma once

#if !__has_include(<mpi.h>)
#error "kiln: <kiln/interop/mpi.hpp> needs mpi.h. Compile with mpicxx, or link MPI::MPI_CXX"
#endif
#include <mpi.h>
#if defined(OPEN_MPI) && __has_include(<mpi-ext.h>)
#include <mpi-ext.h>
#endif

#include <array>
#include <bit>
#include <climits>

#include <kiln/ranks/messages.hpp>
#include <kiln/runtime/device/devices.hpp>

namespace kiln::detail {

inline void check_mpi(int status, const char* call, SourceLocation where) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  fail<Error>(where, {call, " failed: ", text.data()});
}

inline bool is_mpi_running() {
  int has_started = 0;
  int has_ended = 0;
  MPI_Initialized(&has_started);
  MPI_Finalized(&has_ended);
  return has_started != 0 && has_ended == 0;
}

/// An MPI call before `MPI_Init` or after `MPI_Finalize` would abort the program.
inline void require_mpi(SourceLocation where) {
  if (!is_mpi_running())
    fail<Error>(where, {"MPI is not running. Use it after MPI_Init and before MPI_Finalize"});
}

inline bool mpi_knows_cuda() {
#if defined(MPIX_CUDA_AWARE_SUPPORT) || defined(MPIX_GPU_SUPPORT_CUDA)  // Open MPI and MPICH.
  return MPIX_Query_cuda_support() != 0;
#else
  return false;
#endif
}

template <class T>
concept ComplexNumber = requires(T z) {
  z.real() + z.imag();
  requires std::is_floating_point_v<typename T::value_type>;
};

template <class T>
concept MpiNumber = Arithmetic<T> || ComplexNumber<T>;

/// Anything but an `MpiNumber` travels as bytes.
template <class T>
MPI_Datatype mpi_type() {
  if constexpr (std::is_same_v<T, bool>) {
    return MPI_CXX_BOOL;
  } else if constexpr (Integer<T>) {
    const std::array if_signed{MPI_INT8_T, MPI_INT16_T, MPI_INT32_T, MPI_INT64_T};
    const std::array if_unsigned{MPI_UINT8_T, MPI_UINT16_T, MPI_UINT32_T, MPI_UINT64_T};
    return (std::is_signed_v<T> ? if_signed : if_unsigned)[std::countr_zero(sizeof(T))];
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? MPI_FLOAT : MPI_DOUBLE;
  } else if constexpr (ComplexNumber<T>) {
    return sizeof(T) == 8 ? MPI_CXX_FLOAT_COMPLEX : MPI_CXX_DOUBLE_COMPLEX;
  } else {
    return MPI_BYTE;
  }
}

/// MPI has only logical operations for `bool`. Any other becomes the one with its result in C++.
template <class T>
MPI_Op mpi_operation(MPI_Op op) {
  if constexpr (std::is_same_v<T, bool>) {
    if (op == MPI_SUM || op == MPI_MAX || op == MPI_BOR) return MPI_LOR;
    if (op == MPI_PROD || op == MPI_MIN || op == MPI_BAND) return MPI_LAND;
    if (op == MPI_BXOR) return MPI_LXOR;
  }
  return op;
}

/// An array and the datatype of its elements.
struct MpiView : AnyView {
  template <class T = std::byte, int N = 1>
  MpiView(const View<T, N>& view = {})
      : AnyView(view), datatype(mpi_type<std::remove_const_t<T>>()) {}

  int count(SourceLocation where) const {
    const bool is_bytes = datatype == MPI_BYTE;
    const Index items = is_bytes ? size() * element_size() : size();
    if (items > INT_MAX) {
      fail<ShapeError>(where, {"MPI takes at most ", INT_MAX, is_bytes ? " bytes" : " elements",
                               " at once, but this array has ", items, ". Cut it up with split"});
    }
    return static_cast<int>(items);
  }

  MPI_Datatype datatype;
};

/// Throws unless a receive has succeeded, with a message of exactly `bytes` bytes.
inline void check_received(int status, const MPI_Status& message, MPI_Datatype type,
                           std::size_t bytes, SourceLocation where) {
  int kind = MPI_SUCCESS;
  MPI_Error_class(status, &kind);
  if (kind != MPI_ERR_TRUNCATE) check_mpi(status, "receiving", where);
  MPI_Count count = 0;
  int width = 0;
  MPI_Get_elements_x(&message, type, &count);
  MPI_Type_size(type, &width);
  if (kind == MPI_SUCCESS && count * width == static_cast<MPI_Count>(bytes)) return;
  fail<ShapeError>(where, {"rank ", message.MPI_SOURCE, " sent ",
                           kind == MPI_SUCCESS ? "fewer" : "more", " than the ", bytes,
                           " bytes that this array holds. Give both sides one size and type"});
}

/// Whether MPI can read and write the view's memory.
inline bool mpi_can_use(const AnyView& view, bool is_cuda_aware) {
  const Provenance& memory = view.provenance;
  if (memory.is_on_host() || !device_of(memory).is_gpu()) return true;
  if (!is_cuda_aware || memory.space != MemorySpace::device) return false;
  // Between ranks of one machine, MPI libraries share memory in a way that CUDA's pools refuse.
  const CudaBackend& gpu = *CudaBackend::of(memory.home->device.backend);
  int is_shareable = 0;
  KILN_CALL_ON(gpu, cuPointerGetAttribute, &is_shareable,
               CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE, CudaBackend::address(view.data()));
  return is_shareable != 0;
}

}  // namespace kiln::detail
