include(${CMAKE_CURRENT_LIST_DIR}/Scenarios.cmake)

# conform_add_private_cases(cases/private/NAME [LIBRARIES library...])
#
# Builds and installs each source under that folder, where the runner looks for private cases.
function(conform_add_private_cases folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LIBRARIES")
  get_filename_component(root "${folder}" ABSOLUTE)
  if(NOT root MATCHES "^(.*/)cases/private/([A-Za-z0-9_-]+)$")
    message(FATAL_ERROR "A case's path is its id, so private cases go in a folder "
                        "cases/private/NAME, not in ${root}")
  endif()
  set(above_cases ${CMAKE_MATCH_1})
  set(name ${CMAKE_MATCH_2})
  set(suite ${CMAKE_BINARY_DIR}/lib/verbs-conform)
  set(output ${suite}/scenarios/private/${name})

  conform_add_scenarios(targets NAME ${name} ROOT ${root} OUTPUT ${output}
                        CATALOGUE ${output}/catalogue.json)
  list(GET targets 0 first)
  foreach(target IN LISTS targets)
    target_link_libraries(${target} PRIVATE verbs-conform::harness ${arg_LIBRARIES})
    target_compile_options(${target} PRIVATE -ffile-prefix-map=${above_cases}=)
    # Once it is copied into a suite's folder, the program takes that suite's harness.
    get_target_property(its_folder ${target} RUNTIME_OUTPUT_DIRECTORY)
    file(RELATIVE_PATH way_up ${its_folder} ${suite})
    set_property(TARGET ${target} APPEND PROPERTY BUILD_RPATH "$ORIGIN/${way_up}")
    if(target STREQUAL first)
      target_precompile_headers(${target} PRIVATE <conform/conform.h>)
    else()
      target_precompile_headers(${target} REUSE_FROM ${first})
    endif()
  endforeach()

  get_target_property(harness verbs-conform::harness IMPORTED_LOCATION)
  get_filename_component(installed ${harness} DIRECTORY)
  add_custom_target(${name}_cases ALL
                    COMMAND ${CMAKE_COMMAND} -E copy_if_different ${installed}/suite.json
                            ${output}/harness.json
                    DEPENDS ${output}/catalogue.json VERBATIM)
  install(DIRECTORY ${output} DESTINATION lib/verbs-conform/scenarios/private
          USE_SOURCE_PERMISSIONS)
endfunction()
