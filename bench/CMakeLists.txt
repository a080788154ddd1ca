# All of qbench but its main, so that the tests can use it.
file(GLOB bench_sources CONFIGURE_DEPENDS baseline/*.c)
add_library(qrt_bench STATIC ${bench_sources})
qrt_expose_layer(qrt_bench bench)
target_link_libraries(qrt_bench PUBLIC qrt_internals)

add_subdirectory(model)
