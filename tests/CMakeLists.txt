# Each <area>/<name>_test.cpp is a program of its own, and the test <area>/<name>.
find_path(KILN_DOCTEST_INCLUDE doctest/doctest.h)
if(NOT KILN_DOCTEST_INCLUDE)
  message(FATAL_ERROR "kiln's tests need doctest. Install doctest-dev, or pass -DBUILD_TESTING=OFF.")
endif()

function(kiln_register_test name target)
  add_test(NAME ${name} COMMAND ${target})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600
                       ENVIRONMENT "KILN_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache")
endfunction()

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
  "KILN_TEST_CXX_FLAGS=\"${CMAKE_CXX_FLAGS}\""
  "KILN_TEST_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\""
  "KILN_TEST_LIBRARY=\"$<TARGET_FILE:kiln_compiled>\""
  "KILN_TEST_SUPPORT_LIBRARY=\"$<TARGET_FILE:test_support>\""
  "KILN_TEST_BOOST_INCLUDE=\"${KILN_BOOST_INCLUDE}\""
  "KILN_TEST_CUDA_INCLUDE=\"${KILN_CUDA_INCLUDE}\"")

# g++ parses <kiln/kiln.hpp> once for all tests. CMake's own precompiled headers would make it a
# system header, and so hide its warnings.
set(precompiled "${CMAKE_CURRENT_BINARY_DIR}/precompiled")
set(precompiled "${precompiled}" PARENT_SCOPE)  # The examples use it too.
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

function(kiln_add_test_program name target source)
  add_executable(${target} "${source}")
  target_link_libraries(${target} PRIVATE precompiled_kiln ${ARGN})
  if(TARGET precompile)
    set_source_files_properties("${source}" PROPERTIES OBJECT_DEPENDS "${precompiled}/kiln/kiln.hpp.gch")
  endif()
  kiln_register_test(${name} ${target})
endfunction()

file(GLOB tests CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */*_test.cpp)
foreach(source IN LISTS tests)
  string(REPLACE "_test.cpp" "" name "${source}")
  string(REPLACE "/" "_" target "${name}_test")
  kiln_add_test_program(${name} ${target} "${source}" test_support)
endforeach()

file(GLOB pages CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/README.md" "${PROJECT_SOURCE_DIR}/docs/*.md")
foreach(page IN LISTS pages)
  cmake_path(GET page STEM name)
  set(script "${PROJECT_SOURCE_DIR}/cmake/extract_snippets.cmake")
  add_custom_command(OUTPUT docs_${name}.cpp DEPENDS "${page}" "${script}" VERBATIM
                     COMMAND "${CMAKE_COMMAND}" "-DPAGE=${page}" -DOUTPUT=docs_${name}.cpp -P "${script}")
  kiln_add_test_program(docs/${name} docs_${name}_test docs_${name}.cpp)
  target_compile_options(docs_${name}_test PRIVATE -Wno-unused)
endforeach()

# It fills a GPU's memory, which would starve the tests beside it.
if(EXISTS /dev/nvidiactl)
  set_tests_properties(runtime/memory PROPERTIES RUN_SERIAL ON)
endif()
