find_package(Threads REQUIRED)
add_executable(soak soak.c host_pool.c)
qrt_expose_layer(soak tests)
target_link_libraries(soak PRIVATE qrt Threads::Threads)

# A sanitizer's or an emulator's own memory grows.
if(QRT_SANITIZE OR CMAKE_CROSSCOMPILING)
  target_compile_definitions(soak PRIVATE INSTRUMENTED)
endif()

foreach(dispatcher serial host own)
  add_test(NAME soak_${dispatcher}
           COMMAND soak ${PROJECT_SOURCE_DIR}/tests/plans/v1/resnet.qplan 160 ${dispatcher})
endforeach()
