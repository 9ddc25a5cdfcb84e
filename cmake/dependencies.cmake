# kiln needs only headers to build. The driver and NVRTC are loaded when a program first uses them.
find_package(Threads REQUIRED)

find_path(KILN_BOOST_INCLUDE boost/hana/basic_tuple.hpp HINTS ${Boost_ROOT} ENV BOOST_ROOT
          PATH_SUFFIXES include)
if(NOT KILN_BOOST_INCLUDE)
  message(FATAL_ERROR "kiln needs Boost's headers. Install libboost-dev, or set Boost_ROOT.")
endif()

# FindCUDAToolkit is not used: it wants nvcc and libraries that kiln can do without.
find_program(KILN_NVCC nvcc HINTS ${CUDAToolkit_ROOT} ENV CUDA_HOME ENV CUDA_PATH
             PATHS /usr/local/cuda PATH_SUFFIXES bin)
cmake_path(GET KILN_NVCC PARENT_PATH kiln_nvcc_folder)
find_path(KILN_CUDA_INCLUDE nvrtc.h
          HINTS ${CUDAToolkit_ROOT} ENV CUDA_HOME ENV CUDA_PATH "${kiln_nvcc_folder}/.."
          PATHS /usr/local/cuda PATH_SUFFIXES include)
if(NOT KILN_CUDA_INCLUDE)
  message(FATAL_ERROR "kiln needs cuda.h and nvrtc.h. Install the CUDA Toolkit, or set CUDAToolkit_ROOT.")
endif()
cmake_path(GET KILN_CUDA_INCLUDE PARENT_PATH KILN_CUDA_ROOT)

# Only <kiln/bench.hpp> and the kiln tool need this.
find_path(KILN_JSON_INCLUDE nlohmann/json.hpp HINTS ${nlohmann_json_ROOT} PATH_SUFFIXES include)
