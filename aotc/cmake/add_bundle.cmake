include_guard(GLOBAL)
cmake_policy(VERSION 3.20)

# aotc_add_bundle(<target> SPEC <kernels.yaml> [TARGETS spirv|ptx...] [OPTIONS <for `aotc build`>...])
#
# Adds the static library <target>, which holds the spec's kernels and links aotc::runtime.
# Its property AOTC_BUNDLE_DIR is the bundle's folder.
function(aotc_add_bundle target)
  cmake_parse_arguments(PARSE_ARGV 1 given "" SPEC "TARGETS;OPTIONS")
  if(NOT given_SPEC OR DEFINED given_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "usage: aotc_add_bundle(<target> SPEC <kernels.yaml> [TARGETS ...] [OPTIONS ...])")
  endif()
  get_filename_component(spec "${given_SPEC}" ABSOLUTE)
  execute_process(COMMAND "${AOTC_EXECUTABLE}" cmake --describe "${spec}" OUTPUT_VARIABLE compiler_files
                  RESULT_VARIABLE status OUTPUT_STRIP_TRAILING_WHITESPACE ENCODING UTF8)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "aotc cannot read ${spec}")
  endif()
  string(REPLACE "\n" ";" compiler_files "${compiler_files}")
  list(POP_FRONT compiler_files name c_header runtime)
  # The spec names the outputs, and another aotc may have other files.
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${spec}" "${AOTC_EXECUTABLE}" ${compiler_files})
  if(NOT TARGET aotc::runtime)
    _aotc_add_runtime("${runtime}" "${compiler_files}")
  endif()

  # Code for a back end that the runtime lacks would be left out of the program.
  if(NOT given_TARGETS AND AOTC_WITH_VULKAN AND NOT AOTC_WITH_CUDA)
    set(given_TARGETS spirv)
  elseif(NOT given_TARGETS AND AOTC_WITH_CUDA AND NOT AOTC_WITH_VULKAN)
    set(given_TARGETS ptx)
  endif()
  list(TRANSFORM given_TARGETS PREPEND --target=)

  set(own "${CMAKE_CURRENT_BINARY_DIR}/aotc/${target}")
  set(folder "${own}/bundle")
  set(outputs "${folder}/${name}.cpp" "${folder}/${name}.hpp" "${folder}/${name}_c.cpp" "${folder}/${c_header}"
              "${folder}/manifest.json")
  file(MAKE_DIRECTORY "${own}")
  # The rule's output is a stamp, so that a loader that comes out the same is not compiled again.
  if(CMAKE_GENERATOR MATCHES "Makefiles")
    # Make has no byproducts. An empty rule for each makes the stamp out of date when one is missing.
    foreach(output IN LISTS outputs)
      add_custom_command(OUTPUT "${output}" COMMAND "${CMAKE_COMMAND}" -E true COMMENT "" VERBATIM)
    endforeach()
    # CMake adds each depfile to those before it, so an import that has gone would be awaited for ever.
    set(depends "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}_aotc.dir/compiler_depend.internal")
    set(for_generator DEPENDS ${outputs} COMMAND "${CMAKE_COMMAND}" -E rm -f "${depends}")
  else()
    set(for_generator BYPRODUCTS ${outputs})
  endif()
  add_custom_command(
    OUTPUT "${own}/stamp"
    COMMAND "${CMAKE_COMMAND}" "-Dfolder=${folder}" -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/clear_remains.cmake"
    COMMAND "${AOTC_EXECUTABLE}" build "${spec}" --output "${folder}" --depfile "${own}/depfile"
            --depfile-target "${own}/stamp" ${given_TARGETS} ${given_OPTIONS}
    ${for_generator}
    COMMAND "${CMAKE_COMMAND}" -E touch "${own}/stamp"
    DEPENDS "${spec}" "${AOTC_EXECUTABLE}" ${compiler_files}
    DEPFILE "${own}/depfile"
    COMMENT "Compiling the kernels of ${name}"
    VERBATIM)
  add_custom_target(${target}_aotc DEPENDS "${own}/stamp")

  add_library(${target} STATIC "${folder}/${name}.cpp" "${folder}/${name}_c.cpp")
  add_dependencies(${target} ${target}_aotc)
  target_include_directories(${target} PUBLIC "${folder}")
  target_link_libraries(${target} PUBLIC aotc::runtime)
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden AOTC_BUNDLE_DIR "${folder}")
  if(NOT TARGET ${name}::${name})
    add_library(${name}::${name} ALIAS ${target})
  endif()
endfunction()

# Built from a copy, whose files are new exactly when their contents are. An installer may give them any time stamp.
function(_aotc_add_runtime runtime files)
  set(copy "${CMAKE_BINARY_DIR}/aotc-runtime")
  foreach(file IN LISTS files)
    cmake_path(IS_PREFIX runtime "${file}" is_inside)
    if(is_inside)
      file(RELATIVE_PATH path "${runtime}" "${file}")
      configure_file("${file}" "${copy}/source/${path}" COPYONLY NO_SOURCE_PERMISSIONS)
    endif()
  endforeach()
  add_subdirectory("${copy}/source" "${copy}/build")
endfunction()
