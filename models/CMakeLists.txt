# Device models for the lab. They run on the host, beside QEMU. See docs/models.md.
# The guest waits for a model at every command, so they are optimised in every kind of build.
# Their tests are not, which keeps the build short.
add_compile_options($<IF:$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>,-O0,-O2>)

add_subdirectory(engine)
add_subdirectory(ethernet)
add_subdirectory(infiniband)
add_subdirectory(roce)
add_subdirectory(pci)
add_subdirectory(vfio_user)
add_subdirectory(connectx)
add_subdirectory(efa)
