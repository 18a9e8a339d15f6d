add_executable(models_connectx_tests commands_test.cc completion_queue_test.cc
               driver.cc fuzz_test.cc memory_keys_test.cc work_test.cc)
target_sources(models_connectx_tests PRIVATE device_memory_test.cc paging_test.cc
               tag_matching_test.cc)
target_sources(models_connectx_tests PRIVATE ethernet_test.cc)
target_link_libraries(models_connectx_tests PRIVATE models_connectx GTest::gtest_main)
add_test(NAME models.connectx COMMAND models_connectx_tests)
