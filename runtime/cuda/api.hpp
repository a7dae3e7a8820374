// The driver's functions, found at run time.
#pragma once

#include <cuda.h>

#include "message.hpp"

// cuda.h renames many of these to a version, such as cuMemAlloc_v2, here and wherever they are used.
// clang-format off
#define AOTC_CUDA_FUNCTIONS(X)                                                                                   \
  X(cuInit) X(cuDriverGetVersion) X(cuGetErrorName) X(cuDeviceGetCount) X(cuDeviceGet) X(cuDeviceGetName)        \
  X(cuDeviceGetAttribute) X(cuDeviceTotalMem) X(cuDevicePrimaryCtxRetain) X(cuDevicePrimaryCtxRelease)           \
  X(cuCtxGetCurrent) X(cuCtxPushCurrent) X(cuCtxPopCurrent) X(cuCtxSynchronize)                                  \
  X(cuThreadExchangeStreamCaptureMode) X(cuStreamIsCapturing) X(cuStreamWaitEvent) X(cuEventCreate)              \
  X(cuEventDestroy) X(cuEventRecord) X(cuEventQuery) X(cuEventSynchronize) X(cuMemAlloc) X(cuMemFree)            \
  X(cuMemHostAlloc) X(cuMemHostGetDevicePointer) X(cuMemFreeHost) X(cuMemsetD32Async) X(cuMemcpyAsync)           \
  X(cuMemcpy3DAsync) X(cuArray3DCreate) X(cuArrayDestroy) X(cuTexObjectCreate) X(cuTexObjectDestroy)             \
  X(cuSurfObjectCreate) X(cuSurfObjectDestroy) X(cuModuleLoadData) X(cuModuleGetFunction) X(cuModuleUnload)      \
  X(cuLaunchKernel) X(cuStreamCreate) X(cuStreamDestroy) X(cuStreamBeginCapture) X(cuStreamEndCapture)           \
  X(cuGraphInstantiateWithFlags) X(cuGraphLaunch) X(cuGraphExecKernelNodeSetParams) X(cuGraphExecDestroy)        \
  X(cuGraphDestroy) X(cuEventElapsedTime)
// clang-format on

namespace aotc::cuda {

using namespace detail;

struct Api {
  Status open_library();
  Status failure(CUresult result, const char* call) const;

#define AOTC_CUDA_MEMBER(name) decltype(&::name) name = nullptr;
  AOTC_CUDA_FUNCTIONS(AOTC_CUDA_MEMBER)
#undef AOTC_CUDA_MEMBER
  // cuStreamGetCaptureInfo_v2. Headers differ in which version they declare, while drivers keep them all.
  CUresult(CUDAAPI* capture_info)(CUstream, CUstreamCaptureStatus*, cuuint64_t*, CUgraph*, const CUgraphNode**,
                                  size_t*) = nullptr;
};

}  // namespace aotc::cuda

// Calls a function of `cu`, and returns from the caller if it fails.
#define AOTC_CU(name, ...)                                                                                         \
  do {                                                                                                             \
    if (const CUresult result_ = cu.name(__VA_ARGS__); result_ != CUDA_SUCCESS) return cu.failure(result_, #name); \
  } while (false)
