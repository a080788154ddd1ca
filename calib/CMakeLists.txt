list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
find_package(OneDNN 2.6 REQUIRED)
find_package(OpenMP REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Xsmm)
find_package(ZLIB REQUIRED)
pkg_check_modules(jansson REQUIRED IMPORTED_TARGET GLOBAL jansson)

qrt_find_sources(sources)
add_library(qrt_calib OBJECT ${sources})
qrt_expose_layer(qrt_calib calib)
# Lets gcc vectorise loops that compare floats. No result changes. Under sanitizers, clang
# warns that it cannot.
target_compile_options(qrt_calib PRIVATE
  -fno-trapping-math $<$<C_COMPILER_ID:Clang>:-Wno-pass-failed>)
target_link_libraries(qrt_calib PUBLIC
  qrt_runtime OneDNN::OneDNN OpenMP::OpenMP_C PkgConfig::jansson ZLIB::ZLIB)
if(Xsmm_FOUND)
  target_link_libraries(qrt_calib PUBLIC Xsmm::Xsmm)
endif()
