set(QRT_EMULATOR "" CACHE STRING
    "A command that runs a program on a CPU with AMX and both VNNIs, such as sde64;-spr;--")

qrt_find_sources(sources)
add_executable(kernel_harness ${sources})
qrt_expose_layer(kernel_harness tests)
target_link_libraries(kernel_harness PRIVATE qrt qrt_runtime)

# One test for each path, so that one that did not run is reported as skipped, by name.
foreach(path IN LISTS QRT_PATHS)
  add_test(NAME kernels_${path}
           COMMAND sh ${PROJECT_SOURCE_DIR}/tests/run-path.sh $<TARGET_FILE:kernel_harness> ${path}
                   "${CMAKE_CROSSCOMPILING_EMULATOR}" ${QRT_EMULATOR})
  set_tests_properties(kernels_${path} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()
