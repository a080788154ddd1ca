# Finds libxsmm 1.x, and defines Xsmm::Xsmm, whose users see QRT_HAVE_XSMM.
# Its static library refers to a BLAS, which xsmmnoblas stands in for.

find_path(Xsmm_INCLUDE_DIR libxsmm.h)
find_library(Xsmm_LIBRARY xsmm)
find_library(Xsmm_NOBLAS_LIBRARY xsmmnoblas)
mark_as_advanced(Xsmm_INCLUDE_DIR Xsmm_LIBRARY Xsmm_NOBLAS_LIBRARY)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(Xsmm
  REQUIRED_VARS Xsmm_LIBRARY Xsmm_NOBLAS_LIBRARY Xsmm_INCLUDE_DIR)

if(Xsmm_FOUND AND NOT TARGET Xsmm::Xsmm)
  find_package(Threads REQUIRED)
  add_library(Xsmm::Xsmm UNKNOWN IMPORTED GLOBAL)
  set_target_properties(Xsmm::Xsmm PROPERTIES
    IMPORTED_LOCATION ${Xsmm_LIBRARY}
    INTERFACE_INCLUDE_DIRECTORIES ${Xsmm_INCLUDE_DIR}
    INTERFACE_COMPILE_DEFINITIONS QRT_HAVE_XSMM
    INTERFACE_LINK_LIBRARIES "${Xsmm_NOBLAS_LIBRARY};${CMAKE_THREAD_LIBS_INIT};${CMAKE_DL_LIBS};m")
endif()
