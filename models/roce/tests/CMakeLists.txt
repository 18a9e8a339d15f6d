add_executable(models_roce_tests framing_test.cc)
target_link_libraries(models_roce_tests PRIVATE models_roce GTest::gtest_main)
add_test(NAME models.roce COMMAND models_roce_tests)
