cmake_minimum_required(VERSION 3.18)
project(aotc_benchmarks LANGUAGES CXX)

set(BUNDLE "" CACHE PATH "The bundle of kernels/saxpy")
set(TAICHI "" CACHE PATH "The folder of the taichi package, if it is installed")

set(CMAKE_CXX_STANDARD 17)
add_subdirectory("${BUNDLE}" bundle)
find_package(Vulkan REQUIRED)
add_compile_options(-Wall -Wextra)

add_executable(best_device best_device.cpp)
target_link_libraries(best_device PRIVATE Vulkan::Vulkan)

add_executable(saxpy_aotc saxpy_aotc.cpp counting_new.cpp)
target_link_libraries(saxpy_aotc PRIVATE saxpy_kernels::saxpy_kernels)

add_executable(transfer transfer.cpp)
target_link_libraries(transfer PRIVATE aotc::runtime)

add_executable(saxpy_vulkan saxpy_vulkan.cpp)
foreach(name for_vulkan structs_for_vulkan rows_for_vulkan)
  set(shader "${CMAKE_CURRENT_SOURCE_DIR}/../kernels/saxpy/${name}.comp")
  add_custom_command(OUTPUT ${name}.h DEPENDS "${shader}"
    COMMAND glslangValidator --target-env vulkan1.1 --variable-name ${name} -o ${name}.h "${shader}")
  target_sources(saxpy_vulkan PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/${name}.h")
endforeach()
target_include_directories(saxpy_vulkan PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(saxpy_vulkan PRIVATE Vulkan::Vulkan)

if(TAICHI)
  add_executable(saxpy_taichi saxpy_taichi.cpp)
  target_include_directories(saxpy_taichi SYSTEM PRIVATE "${TAICHI}/_lib/c_api/include")
  target_link_libraries(saxpy_taichi PRIVATE "${TAICHI}/_lib/c_api/lib/libtaichi_c_api.so")
endif()
