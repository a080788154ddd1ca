set(edge ${PROJECT_SOURCE_DIR}/cli/qrt-run)
set(server ${PROJECT_SOURCE_DIR}/examples/server)

qrt_find_sources(sources)
add_executable(fuzz ${sources} ${edge}/input.c ${edge}/netpbm.c ${edge}/npy.c ${edge}/tensor.c
                               ${server}/infer.c ${server}/model.c ${server}/tensor.c)
target_include_directories(fuzz PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(fuzz PRIVATE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
target_link_libraries(fuzz PRIVATE qrt_internals qrt_calib)
target_link_options(fuzz PRIVATE -fsanitize=fuzzer LINKER:--wrap=mmap,--wrap=munmap)

find_package(Python3 REQUIRED)
add_test(NAME fuzz COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/run.py
                           ${PROJECT_BINARY_DIR} check)
