set(QRT_CORPUS "" CACHE PATH "A folder of real models and data, for extra checks")
set(QRT_EMULATOR "" CACHE STRING
    "A command that runs a program on a CPU with AMX and both VNNIs, such as sde64;-spr;--")

# One test for each path, so that one that did not run is reported as skipped, by name.
function(qrt_test_on_each_path name program)
  foreach(path IN LISTS QRT_PATHS)
    add_test(NAME ${name}_${path}
             COMMAND sh ${PROJECT_SOURCE_DIR}/tests/run-path.sh $<TARGET_FILE:${program}> ${path}
                     "${CMAKE_CROSSCOMPILING_EMULATOR}" ${QRT_EMULATOR})
    set_tests_properties(${name}_${path} PROPERTIES SKIP_RETURN_CODE 77)
  endforeach()
endfunction()

add_subdirectory(kernels)
add_subdirectory(plans)
add_subdirectory(edge)
add_subdirectory(soak)
if(QRT_EDGE)
  return()
endif()

# Each tests/FOLDER/test_NAME.c is one cmocka program, FOLDER_NAME. It exits with 77 to be skipped.
find_package(PkgConfig REQUIRED)
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)
add_subdirectory(sentence)
add_subdirectory(server)
if(QRT_FUZZ)
  add_subdirectory(fuzz)
endif()

file(GLOB_RECURSE programs CONFIGURE_DEPENDS test_*.c)
file(GLOB_RECURSE helpers CONFIGURE_DEPENDS *.c)
list(FILTER helpers EXCLUDE REGEX "/test_[^/]*$|/tests/(fuzz|kernels|plans|soak|package)/")

add_library(qrt_test_support STATIC ${helpers})
qrt_expose_layer(qrt_test_support tests)
target_link_libraries(qrt_test_support PUBLIC qrt_bench PkgConfig::cmocka)
target_compile_definitions(qrt_test_support PUBLIC
  SOURCE_FOLDER="${PROJECT_SOURCE_DIR}" BIN_FOLDER="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")

foreach(source IN LISTS programs)
  file(RELATIVE_PATH name ${CMAKE_CURRENT_SOURCE_DIR} ${source})
  string(REGEX REPLACE "/test_(.*)\\.c$" "_\\1" name ${name})
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE qrt_test_support)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT "QRT_CORPUS=${QRT_CORPUS}")
endforeach()
target_link_options(importers_faults PRIVATE
  LINKER:--wrap=calloc,--wrap=aligned_alloc,--wrap=strdup,--wrap=fsync,--wrap=mkdir,--wrap=write)
