# The twins are host code that runs once, so optimising them would only slow the build. compile.cpp is
# timed, so that file is optimised.
file(GLOB twin_sources CONFIGURE_DEPENDS *.cpp)
add_library(twins OBJECT ${twin_sources})
target_include_directories(twins PUBLIC ..)
target_link_libraries(twins PUBLIC kiln::compiled)
target_compile_definitions(twins PRIVATE "KILN_TWINS_CUDA_INCLUDE=\"${KILN_CUDA_INCLUDE}\"")
list(FILTER twin_sources EXCLUDE REGEX "/compile.cpp$")
set_source_files_properties(${twin_sources} PROPERTIES COMPILE_OPTIONS -O0)
