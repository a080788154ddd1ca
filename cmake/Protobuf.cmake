# Compiles NAME.proto of the current folder into `target`, whose sources can include NAME.pb-c.h.

find_package(PkgConfig REQUIRED)
pkg_check_modules(protobuf_c REQUIRED IMPORTED_TARGET GLOBAL libprotobuf-c)
find_program(QRT_PROTOC NAMES protoc-c protoc REQUIRED)

function(qrt_add_messages target name)
  set(generated ${PROJECT_BINARY_DIR}/generated)
  set(files ${generated}/${name}.pb-c.c ${generated}/${name}.pb-c.h)
  file(MAKE_DIRECTORY ${generated})
  add_custom_command(
    OUTPUT ${files}
    COMMAND ${QRT_PROTOC} --proto_path=. --c_out=${generated} ${name}.proto
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    DEPENDS ${name}.proto
    VERBATIM)
  add_custom_target(qrt_${name}_messages DEPENDS ${files})

  add_dependencies(${target} qrt_${name}_messages)
  target_sources(${target} PRIVATE ${generated}/${name}.pb-c.c)
  target_include_directories(${target} SYSTEM PUBLIC $<BUILD_INTERFACE:${generated}>)
  target_link_libraries(${target} PUBLIC PkgConfig::protobuf_c)
endfunction()
