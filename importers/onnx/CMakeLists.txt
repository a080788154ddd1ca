find_package(PkgConfig REQUIRED)
pkg_check_modules(protobuf_c REQUIRED IMPORTED_TARGET GLOBAL libprotobuf-c)
find_program(QRT_PROTOC NAMES protoc-c protoc REQUIRED)

set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
add_custom_command(
  OUTPUT ${generated}/onnx.pb-c.c ${generated}/onnx.pb-c.h
  COMMAND ${QRT_PROTOC} --proto_path=. --c_out=${generated} onnx.proto
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS onnx.proto
  VERBATIM)
add_custom_target(qrt_onnx_messages DEPENDS ${generated}/onnx.pb-c.c ${generated}/onnx.pb-c.h)

add_dependencies(qrt_importers qrt_onnx_messages)
target_sources(qrt_importers PRIVATE ${generated}/onnx.pb-c.c)
target_include_directories(qrt_importers SYSTEM PUBLIC $<BUILD_INTERFACE:${generated}>)
target_link_libraries(qrt_importers PUBLIC PkgConfig::protobuf_c)
