file(GLOB agent_sources CONFIGURE_DEPENDS *.cc)
add_executable(agent ${agent_sources} ../src/packet/codec/pcap.cc)
target_include_directories(agent PRIVATE ../include ../src)
target_link_libraries(agent PRIVATE conform_port ibverbs rdmacm CLI11::CLI11 fmt::fmt
                                    nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
set_source_files_properties(options.cc PROPERTIES COMPILE_OPTIONS -Os)
# The lab emulates every instruction that the agent spends on a case.
target_compile_options(agent PRIVATE -O2 -fno-plt)
set_target_properties(agent PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${SUITE_DIR})
