cmake_minimum_required(VERSION 3.20)
project(draw LANGUAGES CXX)

find_package(aotc REQUIRED)
aotc_add_bundle(mlp SPEC kernels.yaml)

add_executable(draw main.cpp)
target_link_libraries(draw PRIVATE mlp)
