add_library(fake_verbs MODULE ../fake_verbs/fake_verbs.cc)
set_target_properties(fake_verbs PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib)

get_filename_component(fake_cases ../fake_cases ABSOLUTE)
conform_add_suite(NAME fake ROOT ${fake_cases} OUTPUT ${CMAKE_BINARY_DIR}/lib/fake-suite)

add_executable(agent_unit_tests port_test.cc text_test.cc traffic_filter_test.cc
                                ../../agent/traffic_filter.cc)
target_include_directories(agent_unit_tests PRIVATE ../../agent ../../include ../../src)
target_link_libraries(agent_unit_tests PRIVATE conform_port ibverbs GTest::gtest_main)
add_test(NAME agent_unit_tests COMMAND agent_unit_tests)
