# kiln's own examples, tests and benchmarks. A project that uses kiln builds none of them.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
option(BUILD_TESTING "Build kiln's tests" ON)
option(KILN_WERROR "Treat warnings in kiln's own code as errors" OFF)

add_compile_options(-Wall -Wextra -Wconversion $<$<BOOL:${KILN_WERROR}>:-Werror>)
get_directory_property(kiln_warnings COMPILE_OPTIONS)
target_compile_options(kiln_compiled PRIVATE ${kiln_warnings})

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
add_subdirectory(examples)
add_subdirectory(benchmarks EXCLUDE_FROM_ALL)
