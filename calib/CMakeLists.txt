find_package(PkgConfig REQUIRED)
find_package(OpenMP REQUIRED)
pkg_check_modules(jansson REQUIRED IMPORTED_TARGET GLOBAL jansson)

qrt_find_sources(sources)
add_library(qrt_calib OBJECT ${sources})
qrt_expose_layer(qrt_calib calib)
target_link_libraries(qrt_calib PUBLIC qrt_runtime PkgConfig::jansson OpenMP::OpenMP_C)
