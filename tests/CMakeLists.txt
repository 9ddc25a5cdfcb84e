# Each <area>/<name>_test.cpp is a program of its own, and the test <area>/<name>.

# Tests spend their time in the compiler, and optimising them would only add to it.
add_compile_options(-O0)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC .)
target_include_directories(test_support SYSTEM PUBLIC "${KILN_DOCTEST_INCLUDE}")
target_link_libraries(test_support PUBLIC kiln::compiled)
target_compile_definitions(test_support PUBLIC
  DOCTEST_CONFIG_SUPER_FAST_ASSERTS
  "KILN_TEST_CXX=\"${CMAKE_CXX_COMPILER}\""
  "KILN_TEST_QUICK_CXX=\"${KILN_QUICK_CXX}\""
  "KILN_TEST_CXX_FLAGS=\"${CMAKE_CXX_FLAGS}\""
  "KILN_TEST_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\""
  "KILN_TEST_LIBRARY=\"$<TARGET_FILE:kiln_compiled>\""
  "KILN_TEST_SUPPORT_LIBRARY=\"$<TARGET_FILE:test_support>\""
  "KILN_TEST_BOOST_INCLUDE=\"${KILN_BOOST_INCLUDE}\""
  "KILN_TEST_CUDA_INCLUDE=\"${KILN_CUDA_INCLUDE}\"")

# g++ parses <kiln/kiln.hpp> once for all tests. CMake's own precompiled headers would make it a
# system header, and so hide its warnings.
set(precompiled "${CMAKE_CURRENT_BINARY_DIR}/precompiled")
target_compile_definitions(test_support PUBLIC "KILN_TEST_PRECOMPILED=\"${precompiled}\"")
add_library(precompiled_kiln INTERFACE)
target_link_libraries(precompiled_kiln INTERFACE kiln::compiled)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  file(CONFIGURE OUTPUT "${precompiled}/kiln/all.hpp" CONTENT "#include <kiln/kiln.hpp>\n")
  separate_arguments(flags UNIX_COMMAND "${CMAKE_CXX_FLAGS}")
  add_custom_command(OUTPUT precompiled/kiln/kiln.hpp.gch DEPFILE precompiled/kiln.d VERBATIM
    COMMAND "${CMAKE_CXX_COMPILER}" ${flags} -std=c++20 -DKILN_COMPILED -Wall -Wextra -Wconversion
            "-I${PROJECT_SOURCE_DIR}/include" "-I${KILN_BOOST_INCLUDE}" -MD -MF precompiled/kiln.d
            -xc++-header precompiled/kiln/all.hpp -o precompiled/kiln/kiln.hpp.gch)
  add_custom_target(precompile DEPENDS precompiled/kiln/kiln.hpp.gch)
  add_dependencies(precompiled_kiln precompile)
  # g++ would quietly parse the headers again if the macros differed.
  target_compile_options(precompiled_kiln INTERFACE "-iquote${precompiled}" "SHELL:-include kiln/kiln.hpp"
                         -UNDEBUG -Winvalid-pch -Wno-error=invalid-pch)
endif()

function(kiln_build_test_program target source)
  add_executable(${target} "${source}")
  target_link_libraries(${target} PRIVATE precompiled_kiln ${ARGN})
  if(TARGET precompile)
    set_source_files_properties("${source}" PROPERTIES
      OBJECT_DEPENDS "${PROJECT_BINARY_DIR}/tests/precompiled/kiln/kiln.hpp.gch")
  endif()
endfunction()

# A program that links MPI runs as three ranks. One that lacks a library counts as skipped.
function(kiln_add_test_program name target source)
  foreach(library IN LISTS ARGN)
    if(NOT TARGET ${library})
      add_custom_target(${target})
      kiln_skip_test(${name} "${library} was not found")
      return()
    endif()
  endforeach()
  kiln_build_test_program(${target} "${source}" ${ARGN})
  if(MPI::MPI_CXX IN_LIST ARGN)
    kiln_register_mpi_test(${name} 3 ${target})
  else()
    kiln_register_test(${name} ${target})
  endif()
endfunction()

if(NOT KILN_CUDA_ROOT)
  message(NOTICE "kiln: without the CUDA Toolkit, only the examples run as tests.")
  set_target_properties(test_support PROPERTIES EXCLUDE_FROM_ALL ON)
  return()
endif()

# Makes the target `name` for a library that is only headers, if it is there.
function(kiln_find_headers name header)
  string(TOUPPER "KILN_${name}_INCLUDE" folder)
  find_path(${folder} "${header}" PATH_SUFFIXES ${ARGN})
  if(${folder})
    add_library(${name} INTERFACE IMPORTED)
    target_include_directories(${name} INTERFACE "${${folder}}")
  endif()
endfunction()
kiln_find_headers(eigen Eigen/Core eigen3)
kiln_find_headers(glm glm/glm.hpp)

# What some tests link besides.
set(codegen_twins_test_needs twins)
set(linalg_eigen_test_needs eigen)
set(linalg_eigen_layout_test_needs eigen)
set(linalg_glm_test_needs glm)
set(docs_eigen-glm_test_needs eigen glm)
set(ranks_mpi_test_needs MPI::MPI_CXX)
set(ranks_nccl_test_needs nccl)
set(docs_multi-gpu_test_needs MPI::MPI_CXX nccl)

file(GLOB tests CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */*_test.cpp)
foreach(source IN LISTS tests)
  string(REPLACE "_test.cpp" "" name "${source}")
  string(REPLACE "/" "_" target "${name}_test")
  kiln_add_test_program(${name} ${target} "${source}" test_support ${${target}_needs})
endforeach()

# These run once more on the CPU device as it simulates a GPU, with fibers and a GPU's plans.
foreach(source IN LISTS tests)
  string(REPLACE "_test.cpp" "" name "${source}")
  string(REPLACE "/" "_" target "${name}_test")
  if(name MATCHES "^(algorithm/.*|codegen/(random_programs|twins)|lang/conformance|launch/(parallel_for|schedule)|threads/(atomic|warp|whole_warps)|tile_kernel/(kernels|products|random))$")
    kiln_register_simulated_test(${name} ${target})
  endif()
endforeach()

# No such GPU is at hand, so their plans run on the CPU device, and NVRTC compiles them.
foreach(arch IN ITEMS sm_75 sm_120)
  kiln_register_test(algorithm/matmul_plans/simulated_${arch} algorithm_matmul_plans_test "--test-case=the largest tiles*")
  kiln_simulate(algorithm/matmul_plans/simulated_${arch} ${arch})
endforeach()

# All shares of the conformance test, for `./dev conformance`.
if(KILN_CONFORMANCE_SHARES)
  add_custom_target(conformance_test)
  math(EXPR last "${KILN_CONFORMANCE_SHARES} - 1")
  foreach(share RANGE ${last})
    kiln_add_test_program(conformance/${share} conformance_${share} lang/conformance_test.cpp test_support)
    target_compile_definitions(conformance_${share} PRIVATE
      KILN_CONFORMANCE_SHARE=${share} KILN_CONFORMANCE_SHARES=${KILN_CONFORMANCE_SHARES})
    kiln_register_simulated_test(conformance/${share} conformance_${share})
    add_dependencies(conformance_test conformance_${share})
  endforeach()
endif()

# Its breakpoints must stop in the kernel, and not in the function that the kernel is traced from.
target_compile_options(debug_info_test PRIVATE -g0)

file(GLOB pages CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/README.md" "${PROJECT_SOURCE_DIR}/docs/*.md")
foreach(page IN LISTS pages)
  cmake_path(GET page STEM name)
  set(script "${PROJECT_SOURCE_DIR}/cmake/extract_snippets.cmake")
  add_custom_command(OUTPUT docs_${name}.cpp DEPENDS "${page}" "${script}" VERBATIM
                     COMMAND "${CMAKE_COMMAND}" "-DPAGE=${page}" -DOUTPUT=docs_${name}.cpp -P "${script}")
  kiln_add_test_program(docs/${name} docs_${name}_test docs_${name}.cpp ${docs_${name}_test_needs})
  set_source_files_properties(docs_${name}.cpp PROPERTIES COMPILE_OPTIONS -Wno-unused)
endforeach()
target_compile_definitions(docs_programs_test PRIVATE "KILN_TEST_CMAKE=\"${CMAKE_COMMAND}\"")
string(JOIN : folders "${KILN_BOOST_INCLUDE}" "${KILN_JSON_INCLUDE}" "${KILN_CUDA_INCLUDE}" "${KILN_CUDA_INCLUDE}/cccl"
       "${KILN_EIGEN_INCLUDE}" "${KILN_GLM_INCLUDE}" "${MPI_CXX_HEADER_DIR}" "${KILN_NCCL_INCLUDE}")
target_compile_definitions(docs_names_test PRIVATE "KILN_TEST_LIBRARY_FOLDERS=\"${folders}\"")

add_dependencies(bench_report_test kiln_tool)
target_compile_definitions(bench_report_test PRIVATE "KILN_TEST_TOOL=\"$<TARGET_FILE:kiln_tool>\"")

kiln_build_test_program(bundle_workload bundle/workload.cpp)
foreach(test IN ITEMS bundle_format_test bundle_forms_test bundle_tool_test)
  add_dependencies(${test} kiln_tool bundle_workload)
  target_compile_definitions(${test} PRIVATE "KILN_TEST_TOOL=\"$<TARGET_FILE:kiln_tool>\""
                                             "KILN_TEST_WORKLOAD=\"$<TARGET_FILE:bundle_workload>\"")
endforeach()

add_dependencies(package_install_test kiln_tool)
target_compile_definitions(package_install_test PRIVATE
  "KILN_TEST_BUILD_DIR=\"${PROJECT_BINARY_DIR}\"" "KILN_TEST_CUDA_ROOT=\"${KILN_CUDA_ROOT}\""
  "KILN_TEST_CMAKE=\"${CMAKE_COMMAND}\"" "KILN_TEST_CPACK=\"${CMAKE_CPACK_COMMAND}\""
  "KILN_TEST_GENERATOR=\"${CMAKE_GENERATOR}\"" "KILN_TEST_LIBDIR=\"${CMAKE_INSTALL_LIBDIR}\"")

set(mpi_include "$<$<BOOL:${MPI_CXX_FOUND}>:${MPI_CXX_HEADER_DIR}>")
target_compile_definitions(package_dialects_test PRIVATE
  "KILN_TEST_MPI_INCLUDE=\"${mpi_include}\"" "KILN_TEST_NCCL_INCLUDE=\"${KILN_NCCL_INCLUDE}\"")
target_compile_definitions(package_headers_test PRIVATE "KILN_TEST_NVCC=\"${KILN_NVCC}\""
  "KILN_TEST_MPI_INCLUDE=\"${mpi_include}\"" "KILN_TEST_NCCL_INCLUDE=\"${KILN_NCCL_INCLUDE}\""
  "KILN_TEST_JSON_INCLUDE=\"${KILN_JSON_INCLUDE}\""
  "KILN_TEST_EIGEN_INCLUDE=\"${KILN_EIGEN_INCLUDE}\"" "KILN_TEST_GLM_INCLUDE=\"${KILN_GLM_INCLUDE}\"")

# The longest start first, so that no core is left idle at the end.
set_tests_properties(build/header_only build/misuse build/modes bundle/forms package/headers package/install
                     runtime/process PROPERTIES COST 50)

# It fills a GPU's memory, which would starve the tests beside it.
if(EXISTS /dev/nvidiactl)
  set_tests_properties(runtime/memory PROPERTIES RUN_SERIAL ON)
endif()
