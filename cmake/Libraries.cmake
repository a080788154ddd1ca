# The libraries that users link. Shared and static are made from the same objects.
#
#   qrt::qrt, qrt::qrt_static            libqrt, for qrt.h. The edge build has only a static qrt::qrt.
#   qrt::compile, qrt::compile_static    libqrt_compile, for compile.h.

function(qrt_publish target name)
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  add_library(qrt::${name} ALIAS ${target})
  set_property(GLOBAL APPEND PROPERTY QRT_LIBRARIES ${target})
endfunction()

# A shared library, of the object libraries that follow, that exports what `header` declares.
function(qrt_add_shared_library name header)
  set(header ${PROJECT_SOURCE_DIR}/include/qrt/${header})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
  file(READ ${header} text)
  string(REGEX MATCHALL "\nQRT_API [^(]*" functions "${text}")
  list(TRANSFORM functions REPLACE "^.*[ *\n]([a-z0-9_]+)$" "\\1")
  set(script ${PROJECT_BINARY_DIR}/${name}.map)
  file(CONFIGURE OUTPUT ${script}
       CONTENT "QRT_@PROJECT_VERSION_MAJOR@ { global: @functions@; local: *; };\n" @ONLY)

  add_library(${name}_shared SHARED)
  target_link_libraries(${name}_shared PRIVATE ${ARGN})
  target_include_directories(${name}_shared PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_options(${name}_shared PRIVATE "-Wl,--version-script=${script}")
  set_target_properties(${name}_shared PROPERTIES
    OUTPUT_NAME ${name} VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_ARCHIVE_OUTPUT_DIRECTORY} LINK_DEPENDS ${script})
endfunction()

if(QRT_EDGE)
  qrt_publish(qrt qrt)
  return()
endif()

# libqrt.so hides its insides, so libqrt_compile.so has a private copy. No handle passes between them.
qrt_add_shared_library(qrt qrt.h qrt_runtime qrt_kernels)
qrt_add_shared_library(qrt_compile compile.h qrt_importers qrt_calib qrt_runtime qrt_kernels)
target_link_libraries(qrt_compile_shared INTERFACE qrt_shared)

qrt_publish(qrt_shared qrt)
qrt_publish(qrt qrt_static)
qrt_publish(qrt_compile_shared compile)
qrt_publish(qrt_compile compile_static)
