cmake_minimum_required(VERSION 3.20)
file(STRINGS runner/verbs_conform/__init__.py version REGEX "^VERSION = ")
string(REGEX MATCH "[0-9.]+" version "${version}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS runner/verbs_conform/__init__.py)
project(verbs-conform VERSION ${version} LANGUAGES CXX)

if(POLICY CMP0174) # Otherwise CMake 3.31 warns of the empty MATCHING below.
  cmake_policy(SET CMP0174 NEW)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Changing the harness's insides must not relink hundreds of scenarios.
set(CMAKE_LINK_DEPENDS_NO_SHARED ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

set(SUITE_DIR ${PROJECT_BINARY_DIR}/lib/verbs-conform)
set(CONFORM_CASES "" CACHE STRING "Build only the sources under cases/ that match this regex")

include(cmake/Dependencies.cmake)
include(cmake/Toolchain.cmake)
include(cmake/Loadable.cmake)
include(cmake/Suite.cmake)
include(CTest)

add_subdirectory(harness)
# A peer would add nothing to verbs/, which is about the calls on one host, or to wire/, whose far
# end is a script.
conform_add_suite(NAME conform ROOT ${PROJECT_SOURCE_DIR}/cases OUTPUT ${SUITE_DIR}
                  MATCHING "${CONFORM_CASES}" ONE_HOST verbs wire)
add_subdirectory(c_runtime)
add_subdirectory(explorer)
add_subdirectory(interposer)
add_subdirectory(tracer)
add_subdirectory(models)
configure_file(cmake/verbs-conform.in bin/verbs-conform @ONLY
               FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE
                                WORLD_READ WORLD_EXECUTE)
include(cmake/Install.cmake)

if(BUILD_TESTING)
  include(cmake/Tests.cmake)
endif()
