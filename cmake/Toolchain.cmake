# Flags for every target, and the tools that make hundreds of small binaries quick to build.
include(CheckLinkerFlag)

option(CONFORM_WERROR "Treat compiler warnings as errors" OFF)
option(CONFORM_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -g1
                    -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
if(CMAKE_VERSION VERSION_LESS 3.21)
  # Its Ninja generator names each source by a path from the build folder.
  file(RELATIVE_PATH source_from_build ${PROJECT_BINARY_DIR} ${PROJECT_SOURCE_DIR})
  add_compile_options(-ffile-prefix-map=${source_from_build}=)
endif()
if(CONFORM_WERROR)
  add_compile_options(-Werror)
endif()

if(CONFORM_SANITIZE)
  # Cases pass invalid enum values on purpose.
  add_compile_options(-fsanitize=address,undefined -fno-sanitize=enum -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

check_linker_flag(CXX -fuse-ld=gold has_gold)
if(has_gold)
  add_link_options(-fuse-ld=gold)
endif()

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER
      env CCACHE_DEPEND=1 CCACHE_NOHASHDIR=1 CCACHE_INODECACHE=1
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime ${CCACHE})
endif()
