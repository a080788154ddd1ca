# A user's project. It takes qrt from an installed package or, given GIT_URL, by FetchContent.
cmake_minimum_required(VERSION 3.21)
project(consumer LANGUAGES C CXX)

if(GIT_URL)
  include(FetchContent)
  FetchContent_Declare(qrt GIT_REPOSITORY ${GIT_URL} GIT_TAG ${GIT_TAG})
  FetchContent_MakeAvailable(qrt)
else()
  find_package(qrt 0.1 REQUIRED)
endif()

foreach(kind "" _static)
  add_executable(calibrate${kind} calibrate.c)
  target_link_libraries(calibrate${kind} PRIVATE qrt::compile${kind})
  add_executable(classify${kind} classify.cpp)
  target_link_libraries(classify${kind} PRIVATE qrt::qrt${kind})
endforeach()
