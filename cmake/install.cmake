# The rules for `cmake --install` and CPack. The installed tree may be moved.
include(CMakePackageConfigHelpers)
set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/kiln")

# What needs a build is optional, so that the headers can be installed without one.
install(DIRECTORY include/kiln TYPE INCLUDE)
install(TARGETS kiln EXPORT kiln-targets INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(TARGETS kiln_compiled EXPORT kiln-compiled-targets OPTIONAL)
if(TARGET kiln_tool)
  install(TARGETS kiln_tool EXPORT kiln-tool-targets OPTIONAL)
  install(EXPORT kiln-tool-targets NAMESPACE kiln:: DESTINATION "${package_folder}")
endif()
install(FILES src/tool/kiln-gdb.py DESTINATION "${CMAKE_INSTALL_DATADIR}/kiln")
install(FILES README.md DESTINATION "${CMAKE_INSTALL_DATADIR}/doc/kiln")
install(DIRECTORY docs examples DESTINATION "${CMAKE_INSTALL_DATADIR}/doc/kiln"
        PATTERN CMakeLists.txt EXCLUDE)
install(FILES examples/deploy/CMakeLists.txt DESTINATION "${CMAKE_INSTALL_DATADIR}/doc/kiln/examples/deploy")

install(EXPORT kiln-targets NAMESPACE kiln:: DESTINATION "${package_folder}")
install(EXPORT kiln-compiled-targets NAMESPACE kiln:: DESTINATION "${package_folder}")
write_basic_package_version_file(kiln-config-version.cmake COMPATIBILITY SameMajorVersion)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_BINDIR
           BASE_DIRECTORY "${CMAKE_INSTALL_FULL_LIBDIR}/cmake/kiln" OUTPUT_VARIABLE tool_folder)
configure_file(cmake/kiln-config.cmake.in kiln-config.cmake @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/kiln-config.cmake" cmake/bundle.cmake cmake/dependencies.cmake
              "${PROJECT_BINARY_DIR}/kiln-config-version.cmake" DESTINATION "${package_folder}")

# pkg-config cannot search, so its files name the Boost and the toolkit of this build.
function(kiln_install_pkg_config)
  cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR
             BASE_DIRECTORY "${CMAKE_INSTALL_FULL_LIBDIR}" OUTPUT_VARIABLE headers)
  get_target_property(folders kiln::dependencies INTERFACE_INCLUDE_DIRECTORIES)
  list(REMOVE_ITEM folders ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES})
  list(TRANSFORM folders REPLACE "(.+)" " \"-I\\1\"")
  list(JOIN folders "" flags)
  if(NOT KILN_CUDA_ROOT)
    string(APPEND flags " -DKILN_NO_CUDA")
  elseif(NOT KILN_CUDA_ROOT MATCHES "^/usr(/local/cuda)?$")  # kiln looks there by itself.
    set(search " \"-Wl,-rpath,${KILN_CUDA_ROOT}/lib64:${KILN_CUDA_ROOT}/lib\"")
  endif()
  foreach(file kiln.pc kiln-compiled.pc)
    configure_file(cmake/${file}.in ${file} @ONLY)
    install(FILES "${PROJECT_BINARY_DIR}/${file}" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
  endforeach()
endfunction()
kiln_install_pkg_config()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME "kiln-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}")
  set(CPACK_SOURCE_GENERATOR TGZ)
  set(CPACK_SOURCE_IGNORE_FILES "/\\.git(/|$)" "^${PROJECT_SOURCE_DIR}/build[^/]*/" "^${PROJECT_BINARY_DIR}/")
  set(CPACK_VERBATIM_VARIABLES ON)
  include(CPack)
endif()
