# cmake -S examples/embed -B build-embed -DCMAKE_PREFIX_PATH=PREFIX -DPLAN=$PWD/model.qplan
cmake_minimum_required(VERSION 3.21)
project(embedded LANGUAGES C)

set(PLAN "" CACHE FILEPATH "The plan to build in")
find_package(qrt REQUIRED)

add_executable(embedded main.c)
target_link_libraries(embedded PRIVATE qrt::qrt)
qrt_embed_plan(embedded model "${PLAN}")
