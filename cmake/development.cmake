# kiln's own examples, tests and benchmarks. A project that uses kiln builds none of them.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
option(BUILD_TESTING "Build kiln's tests" ON)
option(KILN_WERROR "Treat warnings in kiln's own code as errors" OFF)

add_compile_options(-Wall -Wextra -Wconversion $<$<BOOL:${KILN_WERROR}>:-Werror>)
get_directory_property(kiln_warnings COMPILE_OPTIONS)
target_compile_options(kiln_compiled PRIVATE ${kiln_warnings})

file(GLOB tool_sources CONFIGURE_DEPENDS src/tool/*.cpp)
add_executable(kiln_tool ${tool_sources})
set_target_properties(kiln_tool PROPERTIES OUTPUT_NAME kiln)
target_link_libraries(kiln_tool PRIVATE kiln::compiled)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
  add_dependencies(bench_report_test kiln_tool)
  target_compile_definitions(bench_report_test PRIVATE "KILN_TEST_TOOL=\"$<TARGET_FILE:kiln_tool>\"")
endif()
add_subdirectory(examples)
add_subdirectory(benchmarks EXCLUDE_FROM_ALL)
