qrt_find_sources(sources)
add_executable(kernel_harness ${sources})
qrt_expose_layer(kernel_harness tests)
target_link_libraries(kernel_harness PRIVATE qrt qrt_runtime)
qrt_test_on_each_path(kernels kernel_harness)
if(QRT_INSTALL AND NOT QRT_EDGE) # For `qbench check`.
  install(TARGETS kernel_harness DESTINATION libexec/qrt OPTIONAL)
endif()
