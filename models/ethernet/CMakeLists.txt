find_package(ZLIB REQUIRED)

add_library(models_ethernet STATIC checksums.cc frame.cc offloads.cc socket_cable.cc)
target_include_directories(models_ethernet PUBLIC ..)
target_link_libraries(models_ethernet PRIVATE ZLIB::ZLIB)

if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
