# cmake -S examples/sentence -B build-sentence -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build-sentence
cmake_minimum_required(VERSION 3.21)
project(qrt_sentence LANGUAGES C)

if(NOT TARGET qrt::qrt)
  find_package(qrt REQUIRED)
endif()
find_package(PkgConfig REQUIRED)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)

add_executable(sentence-samples samples.c tokenizer.c)
target_link_libraries(sentence-samples PRIVATE PkgConfig::utf8proc)

add_executable(sentence-encode encode.c tokenizer.c)
target_link_libraries(sentence-encode PRIVATE qrt::qrt_static PkgConfig::utf8proc m)
