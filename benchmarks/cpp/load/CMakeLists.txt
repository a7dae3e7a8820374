cmake_minimum_required(VERSION 3.18)
project(aotc_load_benchmark LANGUAGES CXX)

set(BUNDLE "" CACHE PATH "A bundle that groups/load.py wrote")
add_subdirectory("${BUNDLE}" bundle)

add_executable(load load.cpp)
target_link_libraries(load PRIVATE many::many)
