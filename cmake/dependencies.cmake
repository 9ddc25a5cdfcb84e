# What kiln needs of the machine, as the target kiln::dependencies. An installed kiln runs this too,
# so it holds no path of the machine that built it. If something is missing, kiln_missing says what.
#
# Only headers are needed. The driver and NVRTC are loaded when a program first uses them.
set(kiln_missing "")
if(TARGET kiln::dependencies)
  return()
endif()

find_path(KILN_BOOST_INCLUDE boost/hana/basic_tuple.hpp
          HINTS ${Boost_ROOT} ${BOOST_ROOT} ${Boost_INCLUDE_DIR} ENV BOOST_ROOT PATH_SUFFIXES include)
if(NOT KILN_BOOST_INCLUDE)
  set(kiln_missing "kiln needs Boost's headers. Install libboost-dev, or set Boost_ROOT.")
  return()
endif()
add_library(kiln::dependencies INTERFACE IMPORTED)
target_include_directories(kiln::dependencies INTERFACE "${KILN_BOOST_INCLUDE}")
target_link_libraries(kiln::dependencies INTERFACE ${CMAKE_DL_LIBS})

if(CMAKE_CXX_COMPILER_LOADED)  # FindThreads refuses a project that has only CUDA.
  find_package(Threads REQUIRED)
  target_link_libraries(kiln::dependencies INTERFACE Threads::Threads)
endif()

# Before 3.25.2, CMake does not know that nvcc has C++20.
if(CMAKE_VERSION VERSION_LESS 3.25.2)
  target_compile_options(kiln::dependencies INTERFACE $<$<COMPILE_LANGUAGE:CUDA>:-std=c++20>)
else()
  target_compile_features(kiln::dependencies INTERFACE cuda_std_20)
endif()

# Only <kiln/bench.hpp> and the kiln tool need this.
find_path(KILN_JSON_INCLUDE nlohmann/json.hpp HINTS ${nlohmann_json_ROOT} PATH_SUFFIXES include)
if(KILN_JSON_INCLUDE)
  target_include_directories(kiln::dependencies INTERFACE "${KILN_JSON_INCLUDE}")
endif()

# FindCUDAToolkit is not used: it wants nvcc and libraries that kiln can do without.
function(kiln_find_toolkit)
  set(roots ${CUDAToolkit_ROOT} ${CMAKE_CUDA_COMPILER_TOOLKIT_ROOT}
            ENV CUDAToolkit_ROOT ENV CUDA_HOME ENV CUDA_PATH)
  find_program(KILN_NVCC nvcc HINTS ${roots} PATHS /usr/local/cuda /opt/cuda PATH_SUFFIXES bin)
  if(KILN_NVCC)
    file(REAL_PATH "${KILN_NVCC}" nvcc)
    cmake_path(GET nvcc PARENT_PATH folder)
    list(APPEND roots "${folder}/..")
  endif()
  find_path(KILN_CUDA_INCLUDE nvrtc.h HINTS ${roots} PATHS /usr/local/cuda /opt/cuda
            PATH_SUFFIXES include targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include)
  if(EXISTS "${KILN_CUDA_INCLUDE}/cuda.h")
    cmake_path(GET KILN_CUDA_INCLUDE PARENT_PATH root)
    set(KILN_CUDA_ROOT "${root}" PARENT_SCOPE)
  endif()
endfunction()

option(KILN_NO_CUDA "Use kiln without the CUDA Toolkit, on the CPU device alone" OFF)
set(KILN_CUDA_ROOT "")
if(NOT KILN_NO_CUDA AND NOT CMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit)
  kiln_find_toolkit()
  if(NOT KILN_CUDA_ROOT)
    message(NOTICE "kiln: cuda.h and nvrtc.h were not found, so kernels will run on the CPU alone. "
                   "For a GPU, install the CUDA Toolkit or set CUDAToolkit_ROOT.")
  endif()
endif()

if(KILN_CUDA_ROOT)
  target_include_directories(kiln::dependencies INTERFACE "${KILN_CUDA_INCLUDE}")
  if(EXISTS "${KILN_CUDA_INCLUDE}/cccl")  # Where CUDA 13 keeps mdspan and Thrust.
    target_include_directories(kiln::dependencies INTERFACE "${KILN_CUDA_INCLUDE}/cccl")
  endif()
  if(EXISTS "${KILN_CUDA_ROOT}/extras/CUPTI/include")  # Where the runfile puts CUPTI.
    target_include_directories(kiln::dependencies INTERFACE "${KILN_CUDA_ROOT}/extras/CUPTI/include")
  endif()
  target_compile_definitions(kiln::dependencies INTERFACE "KILN_TOOLKIT_ROOT=\"${KILN_CUDA_ROOT}\"")
else()
  target_compile_definitions(kiln::dependencies INTERFACE KILN_NO_CUDA)
endif()
