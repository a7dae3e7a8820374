// Puts one command on a stream. The context must be current.
#pragma once

#include "context.hpp"

namespace aotc::cuda {

struct CudaStopwatch final : Stopwatch {
  explicit CudaStopwatch(const Api& api) : cu(api) {}
  ~CudaStopwatch() override;

  Status create();

  const Api& cu;
  CUevent events[2] = {};  // before and after
};

Status enqueue(const Api& cu, const Command& command, CUstream stream);

}  // namespace aotc::cuda
