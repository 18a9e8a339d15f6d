file(GLOB sources CONFIGURE_DEPENDS *.cc nic/*.cc)
list(FILTER sources EXCLUDE REGEX "/main.cc$")
add_library(models_connectx STATIC ${sources})
target_link_libraries(models_connectx PUBLIC models_engine models_infiniband models_pci models_roce)

add_executable(connectx main.cc)
target_link_libraries(connectx PRIVATE models_connectx models_vfio_user CLI11::CLI11)
set_target_properties(connectx PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${SUITE_DIR}/models)

if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
