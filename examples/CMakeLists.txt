# Each example checks its own result, so each is also a test.
file(GLOB examples CONFIGURE_DEPENDS *.cpp)
find_library(KILN_CUBLAS cublas HINTS "${KILN_CUDA_ROOT}" PATH_SUFFIXES lib64 lib)
find_library(KILN_CUDART cudart_static HINTS "${KILN_CUDA_ROOT}" PATH_SUFFIXES lib64 lib)
if(NOT KILN_CUBLAS OR NOT KILN_CUDART)
  list(FILTER examples EXCLUDE REGEX "cublas_interop")
endif()

foreach(source IN LISTS examples)
  cmake_path(GET source STEM name)
  add_executable(${name} "${source}")
  # saxpy shows the header-only target. The others build faster with the compiled one.
  target_link_libraries(${name} PRIVATE $<IF:$<STREQUAL:${name},saxpy>,kiln::kiln,kiln::compiled>)
  if(BUILD_TESTING)
    kiln_register_test(examples/${name} ${name})
    set_tests_properties(examples/${name} PROPERTIES SKIP_RETURN_CODE 77)
  endif()
endforeach()

if(TARGET cublas_interop)
  target_link_libraries(cublas_interop PRIVATE "${KILN_CUBLAS}" "${KILN_CUDART}")
endif()
