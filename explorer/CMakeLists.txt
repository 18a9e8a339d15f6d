# A library of its own, so that only the two scenarios that explore pay for its size.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(explorer STATIC ${sources})
target_include_directories(explorer PUBLIC . PRIVATE ../c_runtime)
target_compile_options(explorer PRIVATE -O1)
target_link_libraries(explorer PRIVATE conform fmt::fmt)

# A scenario that is in no catalogue.
function(explorer_add_scenario target source)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${target} ${source})
  target_link_libraries(${target} PRIVATE conform)
  conform_compile_as_scenario(${target})
  conform_make_loadable(${target})
  target_precompile_headers(${target} REUSE_FROM conform_header)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name}
                                             RUNTIME_OUTPUT_DIRECTORY ${SUITE_DIR}/scenarios/explorer)
endfunction()

explorer_add_scenario(explorer_driver driver_cases/explorer/driver.cc)
target_link_libraries(explorer_driver PRIVATE explorer)
if(TARGET conform.semantics.exploration.sequences)
  target_link_libraries(conform.semantics.exploration.sequences PRIVATE explorer)
endif()

if(BUILD_TESTING)
  explorer_add_scenario(explorer_reproducer driver_cases/explorer/reproducer.cc)
  add_executable(explorer_unit_tests tests/model_test.cc)
  target_link_libraries(explorer_unit_tests PRIVATE explorer conform)
  add_test(NAME explorer_unit_tests COMMAND explorer_unit_tests)
endif()
