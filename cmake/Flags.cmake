# Compiler and linker flags for the whole project.

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The type of build" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Every path must round alike, so the compiler may not fuse a multiply and an add by itself.
add_compile_options(-ffp-contract=off -fno-math-errno)
add_compile_options(-Wall -Wextra -Wshadow -Wvla -Wstrict-prototypes -Wmissing-prototypes)
add_compile_definitions(_GNU_SOURCE)

if(QRT_WERROR)
  add_compile_options(-Werror)
endif()
if(QRT_SANITIZE)
  add_compile_options(-fsanitize=${QRT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${QRT_SANITIZE})
endif()
# The fuzzers learn from the comparisons of what parses, which would only slow down what computes.
if(QRT_FUZZ)
  set(parses $<IN_LIST:$<TARGET_PROPERTY:NAME>,qrt_importers$<SEMICOLON>fuzz>)
  add_compile_options(-fsanitize-coverage=inline-8bit-counters,pc-table
                      $<${parses}:-fsanitize-coverage=trace-cmp>)
endif()
if(QRT_EDGE AND NOT QRT_SANITIZE)
  add_compile_options(-ffunction-sections -fdata-sections)
  add_compile_options(-fno-asynchronous-unwind-tables -fno-unwind-tables)
  add_link_options(-static -Wl,--gc-sections)
endif()
