add_executable(models_engine_tests
  bench.cc
  datagram_test.cc
  error_test.cc
  fuzz_test.cc
  paging_test.cc
  retry_test.cc
  shared_queue_test.cc
  state_test.cc
  transfer_test.cc)
target_link_libraries(models_engine_tests PRIVATE models_engine GTest::gtest_main)
add_test(NAME models.engine COMMAND models_engine_tests)
