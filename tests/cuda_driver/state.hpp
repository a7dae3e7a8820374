// What the parts of the stand-in driver share.
#pragma once

#include <cuda.h>

#include <functional>
#include <mutex>
#include <string>

#include "machine.hpp"

namespace stand_in {

using Work = std::function<void()>;

struct State {
  std::recursive_mutex mutex;
  int driver_version = 12090, architecture = 86;
  int retained = 0;      // references to the primary context
  int live_objects = 0;  // allocations, arrays, texture and surface objects, modules and events
  CUresult sticky = CUDA_SUCCESS;
  bool is_tracing = false;
  std::string trace;  // the calls made while tracing
};
State& state();

// Reports a broken rule in the validation layer's words, which fail the test that is running.
CUresult misuse(const char* call, const std::string& why, CUresult result = CUDA_ERROR_INVALID_VALUE);

// `unsafe` calls break a capture unless the thread's capture mode is relaxed.
enum class Needs { nothing, context, unsafe };
CUresult admit(const char* call, Needs needs);

bool is_any_stream_capturing();
CUresult break_capture(const char* call);
// Work runs only once the host waits for it, so that anything missing a wait gives a wrong result.
CUresult enqueue(const char* call, CUstream stream, Work work);
void finish_all_streams();

bool is_allocated(uint64_t address, size_t size);
CUresult prepare_launch(const CUDA_KERNEL_NODE_PARAMS& launch, Work& work);
void run_grid(const Kernel& kernel, const char* parameters, Index grid, Index block);

}  // namespace stand_in

#define ENTER(needs)                                   \
  const std::lock_guard lock(stand_in::state().mutex); \
  if (const CUresult refusal = stand_in::admit(__func__, stand_in::Needs::needs)) return refusal
#define REQUIRE(condition) \
  if (!(condition)) return stand_in::misuse(__func__, "needs " #condition)
