include(${CMAKE_CURRENT_LIST_DIR}/qrt-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/EmbedPlan.cmake)
