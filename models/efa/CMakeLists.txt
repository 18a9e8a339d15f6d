add_library(models_efa STATIC address_handles.cc completion_queue.cc device.cc features.cc
            firmware.cc memory_regions.cc queue_pair.cc srd.cc)
target_link_libraries(models_efa PUBLIC models_engine models_pci)

add_executable(efa main.cc)
target_link_libraries(efa PRIVATE models_efa models_vfio_user CLI11::CLI11)
set_target_properties(efa PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${SUITE_DIR}/models)

if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
