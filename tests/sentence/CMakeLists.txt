pkg_check_modules(utf8proc QUIET libutf8proc)
if(utf8proc_FOUND)
  add_subdirectory(${PROJECT_SOURCE_DIR}/examples/sentence example)
  add_test(NAME sentence
           COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/example.sh ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
                   ${PROJECT_SOURCE_DIR}/tests/fixtures/sentence)
else()
  add_test(NAME sentence COMMAND sh -c "echo 'needs utf8proc'; exit 77")
  set_tests_properties(sentence PROPERTIES SKIP_RETURN_CODE 77)
endif()
