# kiln_add_bundle(target ARCHS 80 90 cpu COMMAND target --small-input)
#
# After each link of the program or shared library `target`, runs the command under `kiln bundle`,
# and puts the bundle in a section of the target's file. The command may start with a target's name.
function(kiln_add_bundle target)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "WORKING_DIRECTORY" "ARCHS;COMMAND")
  if(NOT given_ARCHS OR NOT DEFINED given_COMMAND OR DEFINED given_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "Write kiln_add_bundle(${target} ARCHS 80 90 cpu COMMAND ${target} arguments...)")
  endif()
  get_target_property(type ${target} TYPE)
  if(NOT type MATCHES "^(EXECUTABLE|SHARED_LIBRARY|MODULE_LIBRARY)$")
    message(FATAL_ERROR "kiln_add_bundle needs a program or a shared library, but ${target} is a ${type}.")
  endif()
  if(NOT TARGET kiln::tool)
    message(FATAL_ERROR "kiln_add_bundle needs the kiln tool. Install nlohmann-json, and if kiln is \
installed, run `cmake --build` on it before `cmake --install`.")
  endif()

  set(loader "${CMAKE_CURRENT_BINARY_DIR}/${target}_bundle.cpp")
  file(CONFIGURE OUTPUT "${loader}" CONTENT [=[
// Made by kiln_add_bundle. It runs before the constructors of globals, which may launch kernels.
#if !__has_include(<kiln/bundle.hpp>)
#error "kiln_add_bundle: link kiln::kiln or kiln::compiled to this target itself, as its libraries do"
#endif
#include <kiln/bundle.hpp>

[[gnu::constructor(101)]] static void load_own_bundle() {
  static char place;
  kiln::detail::load_embedded_bundle(&place);
}
]=])
  target_sources(${target} PRIVATE "${loader}")

  list(POP_FRONT given_COMMAND program)
  if(TARGET "${program}")
    set(program "$<TARGET_FILE:${program}>")
  endif()
  if(NOT given_WORKING_DIRECTORY)
    set(given_WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  endif()
  list(JOIN given_ARCHS "," archs)
  set(bundle "$<TARGET_FILE:${target}>.kiln")
  add_custom_command(TARGET ${target} POST_BUILD VERBATIM WORKING_DIRECTORY "${given_WORKING_DIRECTORY}"
    COMMAND kiln::tool bundle --arch "${archs}" -o "${bundle}" -- "${program}" ${given_COMMAND}
    COMMAND "${CMAKE_OBJCOPY}" --add-section ".kiln_bundle=${bundle}" "$<TARGET_FILE:${target}>")
endfunction()
