# The runner copies parts of these files into the reproducers that it writes.
file(GLOB parts CONFIGURE_DEPENDS *.h)
foreach(file IN LISTS parts)
  get_filename_component(name ${file} NAME)
  configure_file(${file} ${SUITE_DIR}/c_runtime/${name} COPYONLY)
endforeach()
