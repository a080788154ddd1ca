file(GLOB run_sources CONFIGURE_DEPENDS qrt-run/*.c)
add_executable(qrt-run ${run_sources})
target_link_libraries(qrt-run PRIVATE qrt)
