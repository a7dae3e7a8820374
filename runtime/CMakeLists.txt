# The target aotc::runtime. Bundles carry a copy of this folder, without python/ and kernels/.
cmake_minimum_required(VERSION 3.18)
project(aotc_runtime LANGUAGES CXX)

# Only the headers are needed: the drivers are opened at run time.
find_path(AOTC_VULKAN_INCLUDE vulkan/vulkan_core.h HINTS "$ENV{VULKAN_SDK}/include" CMAKE_FIND_ROOT_PATH_BOTH)
if(SKBUILD)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c "import nvidia; print(*(p + '/cuda_runtime' for p in nvidia.__path__), sep=';')"
    OUTPUT_VARIABLE cuda_wheel OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(NOT ANDROID)  # where the build machine's CUDA would only make the app larger
  find_path(AOTC_CUDA_INCLUDE cuda.h HINTS ${cuda_wheel} ${CUDAToolkit_ROOT} ENV CUDA_PATH ENV CUDA_HOME
            PATHS /usr/local/cuda /opt/cuda PATH_SUFFIXES include CMAKE_FIND_ROOT_PATH_BOTH)
endif()
foreach(backend VULKAN CUDA)
  set(found OFF)
  if(AOTC_${backend}_INCLUDE)
    set(found ON)
  endif()
  option(AOTC_WITH_${backend} "Build the ${backend} back end" ${found})
  if(AOTC_WITH_${backend} AND NOT found)
    message(FATAL_ERROR "AOTC_WITH_${backend} is on, but its headers were not found. Set AOTC_${backend}_INCLUDE.")
  endif()
endforeach()
option(AOTC_DROP_UNUSED "Link programs so that the code they do not call is left out" ON)
option(AOTC_WARNINGS_AS_ERRORS "Fail on any compiler warning" OFF)
message(STATUS "aotc runtime back ends: Vulkan ${AOTC_WITH_VULKAN}, CUDA ${AOTC_WITH_CUDA}")
if(NOT AOTC_WITH_VULKAN AND NOT AOTC_WITH_CUDA)
  unset(AOTC_WITH_VULKAN CACHE)
  unset(AOTC_WITH_CUDA CACHE)
  message(FATAL_ERROR "aotc has no back end to build. Install the Vulkan headers (libvulkan-dev on Debian), "
                      "or set AOTC_VULKAN_INCLUDE to the folder that holds vulkan/vulkan_core.h, "
                      "or AOTC_CUDA_INCLUDE to the one that holds cuda.h.")
endif()

# A cross build may have found the build machine's /usr/include, whose C library must stay out of sight.
function(aotc_use_headers folder)
  if(CMAKE_CROSSCOMPILING)
    list(TRANSFORM ARGN PREPEND "${folder}/")
    file(GLOB headers RELATIVE "${folder}" ${ARGN})
    foreach(header IN LISTS headers)
      configure_file("${folder}/${header}" "headers/${header}" COPYONLY)
    endforeach()
    set(folder "${CMAKE_CURRENT_BINARY_DIR}/headers")
  endif()
  target_include_directories(aotc_runtime SYSTEM PRIVATE "${folder}")
endfunction()

add_library(aotc_runtime STATIC
  src/arguments.cpp src/device.cpp src/dtype.cpp src/faults.cpp src/formula.cpp src/launch.cpp src/layout.cpp
  src/loops.cpp src/message.cpp src/module.cpp src/overlap.cpp src/parameters.cpp src/strided_copy.cpp
  src/support.cpp src/texture.cpp src/texture_tensor.cpp src/transfer.cpp src/view.cpp
  src/backend.cpp src/graph.cpp src/mapped.cpp src/script.cpp src/sizing.cpp src/snapshots.cpp src/timings.cpp
  src/walk.cpp)
if(NOT SKBUILD)
  target_sources(aotc_runtime PRIVATE c/devices.cpp c/kernels.cpp c/tensors.cpp $<$<BOOL:${AOTC_WITH_VULKAN}>:c/vulkan.cpp>)
endif()
add_library(aotc::runtime ALIAS aotc_runtime)

find_package(Threads REQUIRED)
target_link_libraries(aotc_runtime PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_compile_features(aotc_runtime PUBLIC cxx_std_17)
target_include_directories(aotc_runtime PUBLIC include PRIVATE src)
if(AOTC_WITH_VULKAN)
  target_sources(aotc_runtime PRIVATE
    vulkan/allocator.cpp vulkan/api.cpp vulkan/context.cpp vulkan/encoder.cpp vulkan/features.cpp vulkan/interop.cpp
    vulkan/memory.cpp vulkan/pipeline.cpp vulkan/pipeline_cache.cpp vulkan/queue.cpp vulkan/replay.cpp
    vulkan/stopwatches.cpp vulkan/unpushed.cpp vulkan/vulkan_backend.cpp)
  aotc_use_headers("${AOTC_VULKAN_INCLUDE}" vulkan/*.h vk_video/*.h)
  target_compile_definitions(aotc_runtime PUBLIC AOTC_WITH_VULKAN)
endif()
if(AOTC_WITH_CUDA)
  target_sources(aotc_runtime PRIVATE
    cuda/api.cpp cuda/backend.cpp cuda/code.cpp cuda/enqueue.cpp cuda/context.cpp cuda/cuda_graph.cpp
    cuda/memory.cpp cuda/timeline.cpp)
  aotc_use_headers("${AOTC_CUDA_INCLUDE}" cuda.h)
  target_compile_definitions(aotc_runtime PUBLIC AOTC_WITH_CUDA)  # loaders embed PTX only then
endif()
# One translation unit builds in a third of the time, and lets a launch inline across files.
set_target_properties(aotc_runtime PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 14)
if(NOT MSVC)
  target_compile_options(aotc_runtime PRIVATE
    $<$<CONFIG:Release>:-O2>  # a sixth smaller than -O3
    -fno-exceptions -fno-rtti -ffunction-sections -fdata-sections -Wall -Wextra -Wshadow -Wconversion
    $<$<BOOL:${AOTC_WARNINGS_AS_ERRORS}>:-Werror>)
  if(AOTC_DROP_UNUSED)
    target_link_options(aotc_runtime INTERFACE "LINKER:$<IF:$<BOOL:${APPLE}>,-dead_strip,--gc-sections>")
  endif()
endif()

if(SKBUILD)
  add_subdirectory(python)
endif()
