add_executable(library_unit_tests judgement_test.cc memory_test.cc values_test.cc)
target_include_directories(library_unit_tests PRIVATE ../../src)
target_link_libraries(library_unit_tests PRIVATE conform)
add_test(NAME library_unit_tests COMMAND library_unit_tests)

conform_add_suite(NAME misuse ROOT ../misuse_cases OUTPUT ${CMAKE_BINARY_DIR}/lib/misuse-suite)

add_library(without_qp_type MODULE without_qp_type.cc)
target_link_libraries(without_qp_type PRIVATE ${CMAKE_DL_LIBS})
target_include_directories(without_qp_type PRIVATE ${ibverbs_headers})
set_target_properties(without_qp_type PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib)
