# cmake -S examples/server -B build-server -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build-server
cmake_minimum_required(VERSION 3.21)
project(qrt_server LANGUAGES C)

if(NOT TARGET qrt::qrt)
  find_package(qrt REQUIRED)
endif()
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(http REQUIRED IMPORTED_TARGET libmicrohttpd>=0.9.74 jansson>=2.11)

add_executable(qrt-server http.c infer.c main.c metrics.c model.c tensor.c)
target_link_libraries(qrt-server PRIVATE qrt::qrt_static PkgConfig::http Threads::Threads)
