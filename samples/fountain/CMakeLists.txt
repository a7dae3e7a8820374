cmake_minimum_required(VERSION 3.18)
project(fountain LANGUAGES CXX)

set(BUNDLE "" CACHE PATH "The folder that `aotc build` wrote")
add_subdirectory("${BUNDLE}" bundle)
find_package(Vulkan REQUIRED)

add_executable(fountain main.cpp)
target_link_libraries(fountain PRIVATE fountain::fountain Vulkan::Vulkan)
