file(GLOB run_sources CONFIGURE_DEPENDS qrt-run/*.c)
add_executable(qrt-run ${run_sources})
target_link_libraries(qrt-run PRIVATE qrt)
if(QRT_EDGE)
  return()
endif()

# Argument handling and printing, for the programs that are built on compile.h.
file(GLOB common_sources CONFIGURE_DEPENDS common/*.c)
add_library(qrt_cli STATIC ${common_sources})
qrt_expose_layer(qrt_cli cli)
target_link_libraries(qrt_cli PUBLIC qrt_compile PRIVATE PkgConfig::jansson)

add_executable(qrt_command qrt/main.c)
set_target_properties(qrt_command PROPERTIES OUTPUT_NAME qrt)
target_link_libraries(qrt_command PRIVATE qrt_cli)
