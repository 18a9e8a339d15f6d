file(GLOB agent_sources CONFIGURE_DEPENDS *.cc)
add_executable(agent ${agent_sources})
target_include_directories(agent PRIVATE ../include ../src)
target_link_libraries(agent PRIVATE conform_port ibverbs fmt::fmt nlohmann_json::nlohmann_json
                                    ${CMAKE_DL_LIBS})
# The lab emulates every instruction that the agent spends on a case.
target_compile_options(agent PRIVATE -O2 -fno-plt)
set_target_properties(agent PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${SUITE_DIR})
