# PyTorch builds the extension itself, when run.py runs.
add_custom_target(pytorch)
if(NOT BUILD_TESTING)
  return()
endif()
find_program(KILN_PYTHON python3)
if(NOT KILN_PYTHON OR NOT KILN_CUDA_ROOT)
  kiln_skip_test(examples/pytorch "it needs Python and the CUDA Toolkit")
  return()
endif()
kiln_register_test(examples/pytorch "${KILN_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/run.py"
                   -O0 "-I'${KILN_BOOST_INCLUDE}'")
set_property(TEST examples/pytorch APPEND PROPERTY ENVIRONMENT
             "TORCH_EXTENSIONS_DIR=${CMAKE_CURRENT_BINARY_DIR}" "CUDA_HOME=${KILN_CUDA_ROOT}")
set_tests_properties(examples/pytorch PROPERTIES COST 100)  # It is long, so it starts first.
