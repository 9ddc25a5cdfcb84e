# One program, in which kiln and each baseline take turns. nvcc compiles the baselines' .cu files.
find_library(KILN_CUDART cudart_static HINTS "${KILN_CUDA_ROOT}" PATH_SUFFIXES lib64 lib)
find_package(OpenMP QUIET COMPONENTS CXX)
if(NOT KILN_NVCC OR NOT KILN_CUDART OR NOT OpenMP_CXX_FOUND)
  add_custom_target(benchmarks COMMAND "${CMAKE_COMMAND}" -E echo "The benchmarks need nvcc, the CUDA runtime and OpenMP."
                    COMMAND "${CMAKE_COMMAND}" -E false)
  return()
endif()
set(KILN_BASELINE_ARCH native CACHE STRING "The -arch that nvcc compiles the baselines for")

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
file(GLOB baselines CONFIGURE_DEPENDS baselines/*.cu)
foreach(baseline IN LISTS baselines)
  cmake_path(GET baseline STEM name)
  add_custom_command(OUTPUT ${name}.cu.o DEPENDS "${baseline}" DEPFILE ${name}.cu.d VERBATIM
                     COMMAND "${KILN_NVCC}" -std=c++20 -O2 -arch=${KILN_BASELINE_ARCH}
                             -MD -MF ${name}.cu.d -c "${baseline}" -o ${name}.cu.o)
  list(APPEND sources ${name}.cu.o)
endforeach()

find_library(KILN_NVRTC nvrtc HINTS "${KILN_CUDA_ROOT}" PATH_SUFFIXES lib64 lib)
add_executable(benchmarks ${sources})
add_dependencies(benchmarks kiln_tool)
target_link_libraries(benchmarks PRIVATE twins "${KILN_CUDART}" "${KILN_NVRTC}")
target_compile_definitions(benchmarks PRIVATE
  "KILN_BENCH_CXX=\"${CMAKE_CXX_COMPILER}\"" "KILN_BENCH_NVCC=\"${KILN_NVCC}\""
  "KILN_BENCH_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\"" "KILN_BENCH_LIBRARY=\"$<TARGET_FILE:kiln_compiled>\""
  "KILN_BENCH_CUDA_INCLUDE=\"${KILN_CUDA_INCLUDE}\"")

# Without errno, the compiler may vectorise square roots, as kiln's does.
add_library(plain_loops OBJECT EXCLUDE_FROM_ALL baselines/loops.cpp)
target_compile_options(plain_loops PRIVATE -O3 -march=native -fno-math-errno)
target_link_libraries(plain_loops PUBLIC kiln::kiln OpenMP::OpenMP_CXX)
target_link_libraries(benchmarks PRIVATE plain_loops)

find_library(KILN_CUBLAS cublas HINTS "${KILN_CUDA_ROOT}" PATH_SUFFIXES lib64 lib)
find_library(KILN_CUBLAS_LT cublasLt HINTS "${KILN_CUDA_ROOT}" PATH_SUFFIXES lib64 lib)
if(KILN_CUBLAS AND KILN_CUBLAS_LT AND EXISTS "${KILN_CUDA_INCLUDE}/cublas_v2.h")
  target_link_libraries(benchmarks PRIVATE "${KILN_CUBLAS}" "${KILN_CUBLAS_LT}")
  target_compile_definitions(benchmarks PRIVATE KILN_BENCH_CUBLAS)
endif()
