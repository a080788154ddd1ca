qrt_find_sources(sources)
add_library(qrt_runtime OBJECT ${sources})
qrt_expose_layer(qrt_runtime runtime)
target_include_directories(qrt_runtime PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(qrt_runtime PRIVATE QRT_VERSION="${PROJECT_VERSION}")
target_link_libraries(qrt_runtime PUBLIC qrt_kernels)

# These run seldom, so in the edge build their size counts for more.
if(QRT_EDGE)
  set_source_files_properties(
    bands.c choices.c cpu.c error.c host.c plan.c prepare.c quota.c sections.c separate.c system.c
    topology.c turns.c verify.c
    PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)
endif()

find_package(Threads REQUIRED)
target_link_libraries(qrt_runtime PRIVATE Threads::Threads)

# The edge build has threads of its own (crew.c), and counts CPUs rather than cores.
if(NOT QRT_EDGE)
  find_package(OpenMP REQUIRED)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET GLOBAL hwloc>=2.1)
  target_compile_definitions(qrt_runtime PRIVATE QRT_HWLOC)
  target_link_libraries(qrt_runtime PRIVATE OpenMP::OpenMP_C PkgConfig::hwloc)
endif()

# libqrt. Its users see the public headers alone.
add_library(qrt STATIC)
target_include_directories(qrt PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(qrt PRIVATE $<BUILD_INTERFACE:qrt_runtime> $<BUILD_INTERFACE:qrt_kernels>)
