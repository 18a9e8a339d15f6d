# What `cmake --install` lays out, and so what every package holds. The layout is fixed and its
# parts find each other by relative paths, so a prefix can be moved.
# The component `runner` is what pip installs by itself; `suite` is the rest.
include(CMakePackageConfigHelpers)
set(staged ${PROJECT_BINARY_DIR}/installed)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME suite)

install(DIRECTORY ${SUITE_DIR}/ DESTINATION lib/verbs-conform
        FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE
                         WORLD_READ WORLD_EXECUTE
        REGEX "\\.(json|h)$" PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ
        PATTERN reproducer EXCLUDE)
# The manual promises the lab's baseline at both paths, so this one file comes from ci/.
install(FILES baselines/lab.toml DESTINATION share/verbs-conform)

configure_file(cmake/installed-verbs-conform.in ${staged}/verbs-conform @ONLY)
install(PROGRAMS ${staged}/verbs-conform DESTINATION bin COMPONENT runner)
install(DIRECTORY runner/verbs_conform reports/verbs_conform_reports
        DESTINATION share/verbs-conform/python COMPONENT runner PATTERN __pycache__ EXCLUDE)
# Precompile, or users without write access would compile at every start. Packagers do it later.
install(CODE "if(\"\$ENV{DESTDIR}\" STREQUAL \"\")
                execute_process(COMMAND \"${PYTHON}\" -m compileall -q
                                        \"\${CMAKE_INSTALL_PREFIX}/share/verbs-conform/python\")
              endif()" COMPONENT runner)

get_target_property(gtest_type GTest::gtest TYPE)
configure_file(cmake/verbs-conform-config.cmake.in ${staged}/verbs-conform-config.cmake @ONLY)
write_basic_package_version_file(${staged}/verbs-conform-config-version.cmake
                                 COMPATIBILITY SameMajorVersion)
install(DIRECTORY harness/include/conform DESTINATION include/verbs-conform)
install(FILES ${staged}/verbs-conform-config.cmake ${staged}/verbs-conform-config-version.cmake
              cmake/MergeCatalogue.cmake cmake/PrivateCases.cmake cmake/RdmaCore.cmake
              cmake/Scenarios.cmake
        DESTINATION lib/cmake/verbs-conform)

add_custom_command(OUTPUT ${staged}/verbs-conform.1 DEPFILE ${staged}/verbs-conform.1.d
                   COMMAND ${PYTHON} ${PROJECT_SOURCE_DIR}/packages/man_page.py
                           ${staged}/verbs-conform.1 VERBATIM)
add_custom_target(man_page ALL DEPENDS ${staged}/verbs-conform.1)
install(FILES ${staged}/verbs-conform.1 DESTINATION share/man/man1)
install(FILES packages/completion.bash RENAME verbs-conform
        DESTINATION share/bash-completion/completions)
install(FILES runner/verbs_conform/completion.zsh RENAME _verbs-conform
        DESTINATION share/zsh/site-functions)

install(FILES README.md CHANGELOG.md LICENSE DESTINATION share/doc/verbs-conform)
install(DIRECTORY docs LICENSES DESTINATION share/doc/verbs-conform PATTERN build EXCLUDE)
# These libraries are compiled into the harness, so their licences ship with it.
foreach(package libgtest-dev nlohmann-json3-dev libfmt-dev libcli11-dev)
  install(FILES /usr/share/doc/${package}/copyright RENAME ${package} OPTIONAL
          DESTINATION share/doc/verbs-conform/third-party)
endforeach()
