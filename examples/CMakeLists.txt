# Each example checks its own result, so each is also a test.
file(GLOB examples CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS examples)
  cmake_path(GET source STEM name)
  add_executable(${name} "${source}")
  # saxpy shows the header-only target. The others build faster with the compiled one.
  target_link_libraries(${name} PRIVATE $<IF:$<STREQUAL:${name},saxpy>,kiln::kiln,kiln::compiled>)
  if(BUILD_TESTING)
    kiln_register_test(examples/${name} ${name})
  endif()
endforeach()
