cmake_minimum_required(VERSION 3.13)
project(which_mpi C CXX)

find_package(MPI 5.0 REQUIRED COMPONENTS C CXX)

add_executable(in_c ../programs/which_mpi.c)
target_link_libraries(in_c MPI::MPI_C)

add_executable(in_cpp ../programs/which_mpi_cxx.cpp)
target_link_libraries(in_cpp MPI::MPI_CXX)
