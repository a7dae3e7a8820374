cmake_minimum_required(VERSION 3.18)
project(loader_tests LANGUAGES C CXX)

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror "$<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions;-fno-rtti>"
                    -fsanitize=${SANITIZERS} -fno-sanitize-recover=all -pipe
                    # The same checks as calls, which compile sooner than inline ones.
                    $<$<CXX_COMPILER_ID:GNU>:--param=asan-instrumentation-with-call-threshold=0>)
add_link_options(-fsanitize=${SANITIZERS})
add_subdirectory("${BUNDLES}/first" first)

add_executable(tests main.cpp thread_tests.cpp watch.cpp)
target_link_libraries(tests PRIVATE first::first)
if(NOT SANITIZERS STREQUAL "thread")
  add_subdirectory("${BUNDLES}/second" second)
  # A GPU machine may have the loader without its development package.
  find_library(VULKAN_LOADER NAMES vulkan libvulkan.so.1 HINTS "$ENV{VULKAN_SDK}" REQUIRED)
  target_sources(tests PRIVATE app_tests.cpp c_tests.cpp fault_tests.cpp frame_tests.cpp loader_tests.cpp from_c.c
                               reader_tests.cpp view_tests.cpp)
  target_link_libraries(tests PRIVATE second::second "${VULKAN_LOADER}")
endif()
target_link_options(tests PRIVATE LINKER:--wrap=dlsym,--wrap=dlopen)
target_include_directories(tests PRIVATE "${BUNDLES}/first/runtime" "${BUNDLES}/first/runtime/src")
target_include_directories(tests SYSTEM PRIVATE "${AOTC_CUDA_INCLUDE}")
set_target_properties(tests PROPERTIES C_STANDARD 11 C_EXTENSIONS OFF)
# Most of the time goes on the standard library's templates, so each target is one unit.
set_target_properties(tests aotc_runtime PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(watch.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
