# libqrt_compile: the importers and the compiler. Its users see the public headers alone.
add_library(qrt_compile STATIC)
target_link_libraries(qrt_compile
  PUBLIC qrt PRIVATE $<BUILD_INTERFACE:qrt_calib> $<BUILD_INTERFACE:qrt_importers>)

# Each folder adds its own dependencies to this target.
qrt_find_sources(sources)
add_library(qrt_importers OBJECT ${sources})
qrt_expose_layer(qrt_importers importers)
target_link_libraries(qrt_importers PUBLIC qrt_calib)
include(${PROJECT_SOURCE_DIR}/cmake/Protobuf.cmake)
add_subdirectory(keras)
add_subdirectory(onnx)
add_subdirectory(openvino)
add_subdirectory(tensorflow)
add_subdirectory(data)

# For qbench and the tests, which may use every layer.
add_library(qrt_internals INTERFACE)
target_link_libraries(qrt_internals INTERFACE qrt_compile qrt_importers)
