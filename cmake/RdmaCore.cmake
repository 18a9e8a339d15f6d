# The targets ibverbs and rdmacm, for this build and for that of private cases.
set(RDMA_CORE "" CACHE PATH "An rdma-core prefix or build tree to use in place of the system's")
foreach(library_and_header ibverbs:infiniband/verbs.h rdmacm:rdma/rdma_cma.h)
  string(REPLACE ":" ";" pair ${library_and_header})
  list(GET pair 0 name)
  list(GET pair 1 header)
  find_library(${name}_library ${name} HINTS ${RDMA_CORE}/lib REQUIRED)
  find_path(${name}_headers ${header} HINTS ${RDMA_CORE}/include REQUIRED)
  add_library(${name} UNKNOWN IMPORTED)
  set_target_properties(${name} PROPERTIES IMPORTED_LOCATION ${${name}_library}
                                           INTERFACE_INCLUDE_DIRECTORIES ${${name}_headers})
endforeach()

# rdma-core's headers carry no version, but its library's file name does: libibverbs.so.1.14.44.0.
file(REAL_PATH ${ibverbs_library} ibverbs_file)
if(NOT ibverbs_file MATCHES "\\.so\\.1\\.[0-9]+\\.([0-9]+)\\.[0-9]+$")
  message(FATAL_ERROR "Cannot tell the version of rdma-core from ${ibverbs_file}")
endif()
target_compile_definitions(ibverbs INTERFACE CONFORM_RDMA_CORE=${CMAKE_MATCH_1})
