# A file's name says which ISA it is for: avx2.c, or avx2_PART.c. Only that file gets the ISA's flags.
set(x86_paths avx2 avxvnni avx512 vbmi amx)
set(arm_paths neon dotprod)
set(avx2_flags -mavx2 -mfma -mbmi2)
set(avxvnni_flags ${avx2_flags} -mavxvnni)
set(avx512_flags ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni)
set(vbmi_flags ${avx512_flags} -mavx512vbmi)
set(amx_flags ${avx512_flags} -mamx-tile -mamx-int8)
set(dotprod_flags -march=armv8.2-a+dotprod)

# Instrumented, the unrolled loops take minutes to compile. The harness's guard pages watch them.
if(QRT_SANITIZE)
  set(tuned_flags -fno-sanitize=all $<$<BOOL:${QRT_FUZZ}>:-fno-sanitize-coverage=inline-8bit-counters,pc-table>)
endif()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  set(paths ${x86_paths})
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  set(paths ${arm_paths})
endif()
set(QRT_PATHS scalar ${paths} PARENT_SCOPE)

qrt_find_sources(sources)
foreach(path IN LISTS x86_paths arm_paths)
  set(pattern "/${path}(_[a-z0-9_]+)?\\.c$")
  if(path IN_LIST paths)
    set(files ${sources})
    list(FILTER files INCLUDE REGEX ${pattern})
    set_source_files_properties(${files} PROPERTIES COMPILE_OPTIONS "${${path}_flags};${tuned_flags}")
  else()
    list(FILTER sources EXCLUDE REGEX ${pattern})
  endif()
endforeach()

# Vectorised, the portable cells would be nearly twice as large, and still wait for their gates.
set_source_files_properties(recurrent/scalar.c PROPERTIES COMPILE_OPTIONS -fno-tree-vectorize)

add_library(qrt_kernels OBJECT ${sources})
qrt_expose_layer(qrt_kernels kernels)
target_link_libraries(qrt_kernels PUBLIC m)
