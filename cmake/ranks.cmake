# MPI and NCCL, for the tests and the example that use them. Each is optional.
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)

if(KILN_CUDA_ROOT AND EXISTS "${KILN_CUDA_INCLUDE}/cuda_runtime.h")  # nccl.h includes it.
  find_path(KILN_NCCL_INCLUDE nccl.h HINTS ${NCCL_ROOT} "${KILN_CUDA_ROOT}" PATH_SUFFIXES include)
  find_library(KILN_NCCL nccl HINTS ${NCCL_ROOT} "${KILN_CUDA_ROOT}" PATH_SUFFIXES lib64 lib)
  if(KILN_NCCL_INCLUDE AND KILN_NCCL)
    add_library(nccl INTERFACE IMPORTED)
    target_include_directories(nccl INTERFACE "${KILN_NCCL_INCLUDE}")
    target_link_libraries(nccl INTERFACE "${KILN_NCCL}")
  endif()
endif()
