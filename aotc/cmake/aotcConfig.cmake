# find_package(aotc) gives aotc_add_bundle(). This file only finds the `aotc` command, and takes the function from
# there, so that the two are always of one version. Set AOTC_EXECUTABLE to choose the command.

if(CMAKE_VERSION VERSION_LESS 3.20)
  set(aotc_FOUND FALSE)
  set(aotc_NOT_FOUND_MESSAGE "aotc_add_bundle needs CMake 3.20. Run `aotc build` and add_subdirectory() instead.")
  return()
endif()

# From share/cmake/aotc, and from site-packages/aotc/cmake on Unix, on Windows and under `pip install --target`.
set(_aotc_hints ../../.. ../../../../.. ../../../.. ../..)
list(TRANSFORM _aotc_hints PREPEND "${CMAKE_CURRENT_LIST_DIR}/")
find_program(AOTC_EXECUTABLE NAMES aotc aotc.exe NAMES_PER_DIR HINTS ${_aotc_hints} PATH_SUFFIXES bin Scripts
             NO_CMAKE_FIND_ROOT_PATH DOC "The aotc command of the build machine")
execute_process(COMMAND "${AOTC_EXECUTABLE}" cmake OUTPUT_VARIABLE _aotc_folder RESULT_VARIABLE _aotc_status
                OUTPUT_STRIP_TRAILING_WHITESPACE ENCODING UTF8)
if(_aotc_status EQUAL 0)
  include("${_aotc_folder}/add_bundle.cmake")
else()
  set(aotc_FOUND FALSE)
  set(aotc_NOT_FOUND_MESSAGE "Cannot run the aotc command (${AOTC_EXECUTABLE}). Put it on PATH, or set AOTC_EXECUTABLE.")
endif()
unset(_aotc_hints)
unset(_aotc_folder)
unset(_aotc_status)
