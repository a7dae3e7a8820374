cmake_minimum_required(VERSION 3.18)
project(loader_tests LANGUAGES C CXX)

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror "$<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions;-fno-rtti>"
                    -fsanitize=${SANITIZERS} -fno-sanitize-recover=all)
add_link_options(-fsanitize=${SANITIZERS})
add_subdirectory("${BUNDLES}/first" first)
add_subdirectory("${BUNDLES}/second" second)
find_package(Vulkan REQUIRED)

add_executable(tests main.cpp app_tests.cpp c_tests.cpp fault_tests.cpp frame_tests.cpp loader_tests.cpp watch.cpp from_c.c)
target_link_libraries(tests PRIVATE first::first second::second Vulkan::Vulkan)
target_link_options(tests PRIVATE LINKER:--wrap=dlsym,--wrap=dlopen)
target_include_directories(tests PRIVATE "${BUNDLES}/first/runtime" "${BUNDLES}/first/runtime/src")
target_include_directories(tests SYSTEM PRIVATE "${AOTC_CUDA_INCLUDE}")
set_target_properties(tests PROPERTIES UNITY_BUILD ON C_STANDARD 11 C_EXTENSIONS OFF)
set_source_files_properties(watch.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
