# Each example checks its own result, so each is also a test.
file(GLOB examples CONFIGURE_DEPENDS *.cpp from_numba/*.cpp)
find_library(KILN_CUBLAS cublas HINTS "${KILN_CUDA_ROOT}" PATH_SUFFIXES lib64 lib)
find_library(KILN_CUDART cudart_static HINTS "${KILN_CUDA_ROOT}" PATH_SUFFIXES lib64 lib)
if(NOT KILN_CUBLAS OR NOT KILN_CUDART)
  list(FILTER examples EXCLUDE REGEX "cublas_interop")
endif()

# Their work is in kernels, which are optimised in any case.
add_compile_options(-O0)

foreach(source IN LISTS examples)
  cmake_path(GET source STEM name)
  if(BUILD_TESTING AND NOT name MATCHES "^(saxpy|mandelbrot)$")
    kiln_add_test_program(examples/${name} ${name} "${source}")
  else()
    # saxpy shows the header-only target, and ./dev run need not wait for a precompiled header.
    add_executable(${name} "${source}")
    target_link_libraries(${name} PRIVATE $<IF:$<STREQUAL:${name},saxpy>,kiln::kiln,kiln::compiled>)
    if(BUILD_TESTING)
      kiln_register_test(examples/${name} ${name})
    endif()
  endif()
endforeach()

if(TARGET cublas_interop)
  target_link_libraries(cublas_interop PRIVATE "${KILN_CUBLAS}" "${KILN_CUDART}")
endif()

if(BUILD_TESTING)
  list(TRANSFORM examples REPLACE ".*/(.*)\\.cpp$" "examples/\\1" OUTPUT_VARIABLE tests)
  set_tests_properties(${tests} PROPERTIES SKIP_RETURN_CODE 77)

  function(kiln_expect_refusal name message)
    kiln_register_test(examples/refuses/${name} "${ARGN}")
    set_tests_properties(examples/refuses/${name} PROPERTIES PASS_REGULAR_EXPRESSION "error: ${message}")
  endfunction()
  kiln_expect_refusal(option "there is no option \"--stars\".*--bodies" nbody --stars 5)
  kiln_expect_refusal(number "--steps takes a whole number from 1 to .*\"5x\"" nbody --steps 5x)
  kiln_expect_refusal(taps "--taps needs an odd number" filter --taps "1 1")
  kiln_expect_refusal(picture ".*is not an 8-bit binary PPM" filter --input "${CMAKE_CURRENT_LIST_FILE}")
endif()
