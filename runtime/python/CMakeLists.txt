find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS
  module.cpp devices.cpp dlpack.cpp dtypes.cpp graphs.cpp launcher.cpp tables.cpp tensors.cpp textures.cpp)
target_link_libraries(_core PRIVATE aotc::runtime)
set_target_properties(_core PROPERTIES UNITY_BUILD ON)
if(NOT MSVC)
  target_compile_options(_core PRIVATE -Wall -Wextra $<$<BOOL:${AOTC_WARNINGS_AS_ERRORS}>:-Werror>)
endif()
install(TARGETS _core LIBRARY DESTINATION aotc_runtime)
