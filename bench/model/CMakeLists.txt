if(amx IN_LIST QRT_PATHS)
  add_executable(tile_fill tile_fill.c)
  target_link_libraries(tile_fill PRIVATE qrt qrt_runtime)
endif()
