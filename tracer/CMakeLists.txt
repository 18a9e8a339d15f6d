# The library that a scenario preloads for --trace. See docs/debugging.md.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(tracer MODULE ${sources})
target_include_directories(tracer PRIVATE ../harness/src)
target_compile_options(tracer PRIVATE -O1 -fvisibility=hidden)
target_link_libraries(tracer PRIVATE conform ${CMAKE_DL_LIBS})
set_target_properties(tracer PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${SUITE_DIR})
