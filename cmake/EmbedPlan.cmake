# qrt_embed_plan(TARGET NAME PLAN [AS_ARRAY])
#
# Builds the file PLAN into TARGET, whose sources include "NAME.h" and call
# qrt_plan_from_memory(NAME, NAME_size, &error). The assembler copies the file into an object, which
# is quick at any size. AS_ARRAY writes NAME.c as a plain C array instead, for any toolchain.

function(qrt_embed_plan target name plan)
  cmake_parse_arguments(PARSE_ARGV 3 embed AS_ARRAY "" "")
  string(MAKE_C_IDENTIFIER "${name}" identifier)
  if(NOT name STREQUAL identifier OR embed_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "Expected qrt_embed_plan(TARGET C_IDENTIFIER PLAN [AS_ARRAY]), not: ${ARGV}")
  endif()
  get_filename_component(plan "${plan}" ABSOLUTE)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${target}_plans)
  file(CONFIGURE OUTPUT ${folder}/${name}.h @ONLY CONTENT [[
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif
extern const unsigned char @name@[];
extern const size_t @name@_size;
#ifdef __cplusplus
}
#endif
]])
  add_custom_command(
    OUTPUT ${folder}/${name}.c
    COMMAND ${CMAKE_COMMAND} -Dname=${name} "-Dplan=${plan}" -Das_array=${embed_AS_ARRAY}
            -Dsource=${folder}/${name}.c -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    DEPENDS "${plan}"
    VERBATIM)
  target_sources(${target} PRIVATE ${folder}/${name}.c)
  target_include_directories(${target} PRIVATE ${folder})
endfunction()

# As that command, this file writes the source. The hash shows compiler caches a changed plan.
if(CMAKE_SCRIPT_MODE_FILE STREQUAL CMAKE_CURRENT_LIST_FILE)
  if(as_array)
    file(READ "${plan}" bytes HEX)
    string(REPEAT "." 32 line)
    string(REGEX REPLACE "(${line})" "\\1\n" bytes "${bytes}")
    string(REGEX REPLACE "([0-9a-f][0-9a-f])" "0x\\1," bytes "${bytes}")
    set(definition "_Alignas(64) const unsigned char ${name}[] = {\n${bytes}};")
  else()
    string(REGEX REPLACE "([\"\\])" "\\\\\\\\\\\\\\1" path "${plan}")
    file(SHA1 "${plan}" hash)
    string(CONFIGURE [[
__asm__(".pushsection .rodata.@name@, \"a\" /* @hash@ */\n.balign 64\n.globl @name@\n"
        "@name@: .incbin \"@path@\"\n.popsection");]] definition @ONLY)
  endif()
  file(SIZE "${plan}" size)
  file(WRITE ${source} "#include \"${name}.h\"\n\n${definition}\nconst size_t ${name}_size = ${size};\n")
endif()
