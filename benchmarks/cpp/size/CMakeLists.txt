cmake_minimum_required(VERSION 3.18)
project(program_size LANGUAGES CXX)

set(BUNDLE "" CACHE PATH "The bundle of kernels/saxpy")
add_subdirectory("${BUNDLE}" bundle)
add_link_options(-s)

add_executable(without_aotc main.cpp)
add_executable(with_aotc main.cpp)
target_compile_definitions(with_aotc PRIVATE WITH_AOTC)
target_link_libraries(with_aotc PRIVATE saxpy_kernels::saxpy_kernels)
