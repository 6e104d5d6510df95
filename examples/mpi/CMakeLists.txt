cmake_minimum_required(VERSION 3.24)
project(modeweave_mpi_example LANGUAGES CXX)

find_package(modeweave REQUIRED COMPONENTS mpi)
add_executable(decompose decompose.cpp)
target_link_libraries(decompose PRIVATE modeweave::mpi)
