cmake_minimum_required(VERSION 3.20)
project(fountain LANGUAGES CXX)

find_package(aotc REQUIRED)
find_package(Vulkan REQUIRED)
aotc_add_bundle(kernels SPEC kernels.yaml)

add_executable(fountain main.cpp)
target_link_libraries(fountain PRIVATE kernels Vulkan::Vulkan)
