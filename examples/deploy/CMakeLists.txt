# A project of its own, whose program needs nothing but the driver: see docs/deploying.md.
cmake_minimum_required(VERSION 3.24)
project(median LANGUAGES CXX)

find_package(kiln 1.0 REQUIRED COMPONENTS compiled)
set(ARCHS 80 90 cpu CACHE STRING "The devices that the program is to run on")

add_executable(median median.cpp)
target_link_libraries(median PRIVATE kiln::compiled)
target_link_options(median PRIVATE -static-libstdc++ -static-libgcc)

# The build runs `median 100`, and embeds the kernels that it launches.
kiln_add_bundle(median ARCHS ${ARCHS} COMMAND median 100)
