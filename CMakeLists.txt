cmake_minimum_required(VERSION 3.24)
project(kiln VERSION 1.0.0 LANGUAGES CXX)

include(cmake/dependencies.cmake)

add_library(kiln INTERFACE)
add_library(kiln::kiln ALIAS kiln)
target_compile_features(kiln INTERFACE cxx_std_20)
target_include_directories(kiln INTERFACE "${PROJECT_SOURCE_DIR}/include")
target_include_directories(kiln SYSTEM INTERFACE "${KILN_BOOST_INCLUDE}" "${KILN_CUDA_INCLUDE}")
if(EXISTS "${KILN_CUDA_INCLUDE}/cccl")  # Where CUDA 13 keeps mdspan and Thrust.
  target_include_directories(kiln SYSTEM INTERFACE "${KILN_CUDA_INCLUDE}/cccl")
endif()
target_compile_definitions(kiln INTERFACE "KILN_TOOLKIT_ROOT=\"${KILN_CUDA_ROOT}\"")
target_link_libraries(kiln INTERFACE Threads::Threads ${CMAKE_DL_LIBS})

file(GLOB kiln_sources CONFIGURE_DEPENDS src/*.cpp)
add_library(kiln_compiled STATIC EXCLUDE_FROM_ALL ${kiln_sources})
add_library(kiln::compiled ALIAS kiln_compiled)
set_target_properties(kiln_compiled PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_definitions(kiln_compiled PUBLIC KILN_COMPILED)
target_link_libraries(kiln_compiled PUBLIC kiln)

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/development.cmake)
endif()
