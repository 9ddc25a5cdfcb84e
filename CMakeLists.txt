cmake_minimum_required(VERSION 3.24)
project(kiln VERSION 1.0.0 DESCRIPTION "GPU kernels, written inline in C++" LANGUAGES CXX)

option(KILN_INSTALL "Make the rules that install kiln" ${PROJECT_IS_TOP_LEVEL})
if(KILN_INSTALL)
  include(GNUInstallDirs)
endif()

include(cmake/dependencies.cmake)
if(kiln_missing)
  message(FATAL_ERROR "${kiln_missing}")
endif()

add_library(kiln INTERFACE)
add_library(kiln::kiln ALIAS kiln)
target_compile_features(kiln INTERFACE cxx_std_20)
target_include_directories(kiln INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
target_link_libraries(kiln INTERFACE kiln::dependencies)
# Lets a plugin that the program opens with dlopen find the program's devices and streams.
target_link_options(kiln INTERFACE "LINKER:--export-dynamic-symbol=_Z*4kiln6detail*v1_*")

file(GLOB kiln_sources CONFIGURE_DEPENDS src/*.cpp)
if(NOT KILN_JSON_INCLUDE)
  message(STATUS "kiln: <kiln/bench.hpp> and the kiln tool need nlohmann-json, which was not found")
  list(FILTER kiln_sources EXCLUDE REGEX "/bench[^/]*$")
endif()
add_library(kiln_compiled STATIC ${kiln_sources})
add_library(kiln::compiled ALIAS kiln_compiled)
set_target_properties(kiln_compiled PROPERTIES POSITION_INDEPENDENT_CODE ON EXPORT_NAME compiled
                      EXCLUDE_FROM_ALL $<NOT:$<BOOL:${KILN_INSTALL}>>)
target_compile_definitions(kiln_compiled PUBLIC KILN_COMPILED)
if(NOT KILN_CUDA_ROOT)  # Its users must agree with it, even on a machine that has the toolkit.
  target_compile_definitions(kiln_compiled PUBLIC KILN_NO_CUDA)
endif()
target_link_libraries(kiln_compiled PUBLIC kiln)

if(KILN_JSON_INCLUDE)
  file(GLOB tool_sources CONFIGURE_DEPENDS src/tool/*.cpp)
  add_executable(kiln_tool ${tool_sources})
  add_executable(kiln::tool ALIAS kiln_tool)
  set_target_properties(kiln_tool PROPERTIES OUTPUT_NAME kiln EXPORT_NAME tool
                        EXCLUDE_FROM_ALL $<NOT:$<OR:$<BOOL:${KILN_INSTALL}>,$<BOOL:${PROJECT_IS_TOP_LEVEL}>>>)
  target_link_libraries(kiln_tool PRIVATE kiln::compiled)
endif()
include(cmake/bundle.cmake)

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/development.cmake)
endif()
if(KILN_INSTALL)
  include(cmake/install.cmake)
endif()
