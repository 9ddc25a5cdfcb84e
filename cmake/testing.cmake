# How tests and examples are registered with CTest.

function(kiln_register_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77
                       ENVIRONMENT "KILN_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache")
endfunction()

# A simulation runs large kernels on small inputs, so most of its time would go to optimising them.
set(KILN_QUICK_CXX "${CMAKE_CXX_COMPILER}")
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set(KILN_QUICK_CXX "${PROJECT_BINARY_DIR}/quick-c++")
  file(GENERATE OUTPUT "${KILN_QUICK_CXX}" CONTENT "#!/bin/sh\nexec '${CMAKE_CXX_COMPILER}' \"$@\" -Og\n"
       FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
endif()

function(kiln_simulate name arch)
  set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT KILN_DEVICE=cpu KILN_SIMULATE=${arch}
               "KILN_CXX=${KILN_QUICK_CXX}")
endfunction()

function(kiln_register_simulated_test name target)
  kiln_register_test(${name}/simulated ${target})
  kiln_simulate(${name}/simulated 1)
  set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT KILN_TEST_HAS_SIMULATION=1)
endfunction()

function(kiln_skip_test name reason)
  add_test(NAME ${name} COMMAND "${CMAKE_COMMAND}" -E echo "skipped: ${reason}")
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "^skipped")
endfunction()

# Runs `target` as `ranks` processes, all on this machine.
function(kiln_register_mpi_test name ranks target)
  kiln_register_test(${name} "${MPIEXEC_EXECUTABLE}" ${MPIEXEC_NUMPROC_FLAG} ${ranks}
                     $<TARGET_FILE:${target}> ${ARGN})
  set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT
    # Containers run as root, and may have fewer cores than ranks.
    OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
    OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
    OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_mpi_yield_when_idle=1
    # Shared memory and loopback only, with no need for ssh or for the right to trace a process.
    OMPI_MCA_plm=isolated OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo
    OMPI_MCA_btl_vader_single_copy_mechanism=none NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1
    # Open MPI does not free all that it allocates.
    ASAN_OPTIONS=detect_leaks=0)
  # Two mpiruns that start and end together race for their session folder.
  set_tests_properties(${name} PROPERTIES RESOURCE_LOCK mpirun)
endfunction()
