add_library(models_roce STATIC framing.cc port.cc transport_headers.cc)
target_link_libraries(models_roce PUBLIC models_engine models_ethernet)

if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
