add_executable(models_efa_tests admin_test.cc driver.cc fuzz_test.cc work_test.cc)
target_link_libraries(models_efa_tests PRIVATE models_efa GTest::gtest_main)
add_test(NAME models.efa COMMAND models_efa_tests)
