# All of qbench but its main, so that the tests can use it.
file(GLOB sources CONFIGURE_DEPENDS baseline/*.c qbench/*.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
add_library(qrt_bench STATIC ${sources})
qrt_expose_layer(qrt_bench bench)
target_link_libraries(qrt_bench PUBLIC qrt_internals PkgConfig::hwloc)

add_executable(qbench qbench/main.c)
target_link_libraries(qbench PRIVATE qrt_bench qrt_cli)

add_subdirectory(model)
