# What find_package(kiln) runs. It gives kiln::kiln, and kiln::compiled if that was built.
cmake_policy(VERSION 3.24)
include("${CMAKE_CURRENT_LIST_DIR}/dependencies.cmake")

if(NOT kiln_missing)
  include("${CMAKE_CURRENT_LIST_DIR}/kiln-targets.cmake")
  file(GLOB kiln_library "${CMAKE_CURRENT_LIST_DIR}/../../libkiln_compiled*.a")
  if(kiln_library)
    include("${CMAKE_CURRENT_LIST_DIR}/kiln-compiled-targets.cmake")
    set(kiln_compiled_FOUND TRUE)
  endif()
  foreach(component IN LISTS kiln_FIND_COMPONENTS)
    if(kiln_FIND_REQUIRED_${component} AND NOT TARGET kiln::${component})
      set(kiln_missing "This kiln has no component \"${component}\". The one component is \
\"compiled\", which is installed if `cmake --build` comes before `cmake --install`.")
    endif()
  endforeach()
endif()

if(kiln_missing)
  set(kiln_FOUND FALSE)
  set(kiln_NOT_FOUND_MESSAGE "${kiln_missing}")
endif()
