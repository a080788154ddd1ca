qrt_find_sources(sources)
add_library(qrt_runtime OBJECT ${sources})
qrt_expose_layer(qrt_runtime runtime)
target_include_directories(qrt_runtime PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(qrt_runtime PRIVATE QRT_VERSION="${PROJECT_VERSION}")
target_link_libraries(qrt_runtime PUBLIC qrt_kernels)

# libqrt. Its users see the public headers alone.
add_library(qrt STATIC)
target_include_directories(qrt PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(qrt PRIVATE qrt_runtime qrt_kernels)
