#include "api.hpp"

#include "shared_library.hpp"

namespace aotc::cuda {

#ifdef _WIN32
constexpr const char* kLibrary = "nvcuda.dll";
#else
constexpr const char* kLibrary = "libcuda.so.1";
#endif

Status Api::open_library() {
  const SharedLibrary library(kLibrary);
  if (!library.find("cuInit", cuInit))
    return fail(Code::no_device, {"no CUDA driver is installed: ", kLibrary, " could not be opened"});
#define AOTC_TEXT(symbol) #symbol
#define AOTC_FIND(name)                     \
  if (!library.find(AOTC_TEXT(name), name)) \
    return fail(Code::no_device, {"the CUDA driver is too old: it lacks ", AOTC_TEXT(name)});
  AOTC_CUDA_FUNCTIONS(AOTC_FIND)
#undef AOTC_FIND
#undef AOTC_TEXT
  if (!library.find("cuStreamGetCaptureInfo_v2", capture_info))
    return fail(Code::no_device, {"the CUDA driver is too old: it lacks cuStreamGetCaptureInfo_v2"});
  return {};
}

Status Api::failure(CUresult result, const char* call) const {
  const char* name = nullptr;
  if (cuGetErrorName(result, &name) != CUDA_SUCCESS) name = "an unknown error";
  switch (result) {
    case CUDA_ERROR_OUT_OF_MEMORY: return fail(Code::out_of_memory, {call, ": out of device memory"});
    case CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES:
      return fail(Code::unsupported, {"the device has too few registers for this workgroup; make it smaller"});
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
      return fail(Code::device_lost, {call, ": the device was lost when a kernel failed with ", name});
    default: return fail(Code::driver_error, {call, " failed with ", name, " (", int(result), ")"});
  }
}

}  // namespace aotc::cuda
