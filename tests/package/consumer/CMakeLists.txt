# A user's project. FROM says where kiln comes from, and LINK which of its targets to use.
cmake_minimum_required(VERSION 3.24)
project(consumer LANGUAGES CXX)
include(CTest)

if(FROM MATCHES "^file://")
  include(FetchContent)
  FetchContent_Declare(kiln GIT_REPOSITORY "${FROM}" GIT_TAG main)
  FetchContent_MakeAvailable(kiln)
elseif(FROM)
  add_subdirectory("${FROM}" kiln)
else()
  find_package(kiln 1.0 REQUIRED)
  find_package(kiln REQUIRED COMPONENTS compiled)  # A large project asks more than once.
endif()

add_executable(program main.cpp)
target_link_libraries(program PRIVATE ${LINK})
