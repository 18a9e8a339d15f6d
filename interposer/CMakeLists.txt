# The library that --interpose preloads, to change how a provider behaves. See docs/trust.md.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_library(interposer MODULE ${sources})
target_include_directories(interposer PRIVATE .)
target_precompile_headers(interposer PRIVATE interposer.h)
set_source_files_properties(core/hooks.cc PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
target_compile_options(interposer PRIVATE -O0 -fvisibility=hidden)
# A private copy of the codecs: exported from a preloaded library, they would replace the script's.
add_library(interposer_codecs STATIC $<TARGET_OBJECTS:conform_codecs>)
set_target_properties(interposer_codecs PROPERTIES LINKER_LANGUAGE CXX)
target_include_directories(interposer_codecs INTERFACE ../harness/include)
target_link_options(interposer PRIVATE -Wl,--exclude-libs,ALL)
target_link_libraries(interposer PRIVATE interposer_codecs fmt::fmt ibverbs rdmacm Threads::Threads
                                         ${CMAKE_DL_LIBS})
set_target_properties(interposer PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${SUITE_DIR})
