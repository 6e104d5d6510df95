cmake_minimum_required(VERSION 3.24)
project(modeweave_example LANGUAGES CXX)

if(NOT TARGET modeweave::modeweave)
  find_package(modeweave REQUIRED)
endif()
add_executable(decompose decompose.cpp)
target_link_libraries(decompose PRIVATE modeweave::modeweave)
