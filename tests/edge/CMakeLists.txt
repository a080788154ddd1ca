set(plan ${PROJECT_SOURCE_DIR}/tests/plans/v1/resnet.qplan)
set(array_option AS_ARRAY)
foreach(form object array)
  add_executable(embedded_${form} ${PROJECT_SOURCE_DIR}/examples/embed/main.c)
  target_link_libraries(embedded_${form} PRIVATE qrt)
  qrt_embed_plan(embedded_${form} model ${plan} ${${form}_option})
  add_test(NAME embedded_${form}
           COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/embedded.sh $<TARGET_FILE:embedded_${form}>
                   $<TARGET_FILE:qrt-run> ${plan} ${CMAKE_CROSSCOMPILING_EMULATOR})
endforeach()

if(QRT_EDGE AND NOT QRT_SANITIZE AND CMAKE_BUILD_TYPE STREQUAL Release)
  add_test(NAME edge_size
           COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/size.sh $<TARGET_FILE:qrt-run> ${CMAKE_STRIP})
endif()
