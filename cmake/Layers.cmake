# Each top-level folder is a layer, and its target can include only the layers that it links:
# it sees the source tree through a folder that holds a link to itself and nothing else.

function(qrt_expose_layer target folder)
  set(window ${PROJECT_BINARY_DIR}/layers/${folder})
  file(MAKE_DIRECTORY ${window})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${window}/${folder} SYMBOLIC)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${window}>)
endfunction()

# All C files below the current folder.
function(qrt_find_sources variable)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()
