qrt_find_sources(sources)
add_library(qrt_runtime OBJECT ${sources})
qrt_expose_layer(qrt_runtime runtime)
target_include_directories(qrt_runtime PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(qrt_runtime PRIVATE QRT_VERSION="${PROJECT_VERSION}")
target_link_libraries(qrt_runtime PUBLIC qrt_kernels)

find_package(Threads REQUIRED)
target_link_libraries(qrt_runtime PRIVATE Threads::Threads)

if(QRT_EDGE)
  # OpenMP only if it links statically, as gcc's does. Without it, plans run on one thread.
  include(CheckCSourceCompiles)
  set(CMAKE_REQUIRED_FLAGS -fopenmp)
  set(CMAKE_REQUIRED_LINK_OPTIONS -static)
  check_c_source_compiles("#include <omp.h>\nint main(void) { return omp_get_thread_num(); }"
                          QRT_STATIC_OPENMP)
  if(QRT_STATIC_OPENMP)
    target_compile_options(qrt_runtime PRIVATE -fopenmp)
    target_link_libraries(qrt_runtime PRIVATE -fopenmp)
  endif()
else()
  find_package(OpenMP REQUIRED)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET GLOBAL hwloc>=2.1)
  target_compile_definitions(qrt_runtime PRIVATE QRT_HWLOC)
  target_link_libraries(qrt_runtime PRIVATE OpenMP::OpenMP_C PkgConfig::hwloc)
endif()

# libqrt. Its users see the public headers alone.
add_library(qrt STATIC)
target_include_directories(qrt PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(qrt PRIVATE qrt_runtime qrt_kernels)
