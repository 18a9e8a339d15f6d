# A library of its own, so that only the two scenarios that explore pay for its size.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(explorer STATIC ${sources})
target_include_directories(explorer PUBLIC . PRIVATE ../c_runtime)
target_compile_options(explorer PRIVATE -O1)
target_link_libraries(explorer PRIVATE conform fmt::fmt)

# A scenario that is in no catalogue.
add_executable(explorer_driver driver_cases/explorer/driver.cc)
target_link_libraries(explorer_driver PRIVATE conform explorer)
conform_compile_as_scenario(explorer_driver)
conform_make_loadable(explorer_driver)
target_precompile_headers(explorer_driver REUSE_FROM conform_header)
set_target_properties(explorer_driver PROPERTIES OUTPUT_NAME driver
                                                 RUNTIME_OUTPUT_DIRECTORY ${SUITE_DIR}/scenarios/explorer)
if(TARGET conform.semantics.exploration.sequences)
  target_link_libraries(conform.semantics.exploration.sequences PRIVATE explorer)
endif()

if(BUILD_TESTING)
  add_executable(explorer_unit_tests tests/model_test.cc)
  target_link_libraries(explorer_unit_tests PRIVATE explorer conform)
  add_test(NAME explorer_unit_tests COMMAND explorer_unit_tests)
endif()
