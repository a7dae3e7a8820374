// A script as a CUDA graph. The context must be current.
#pragma once

#include "context.hpp"
#include "script.hpp"

namespace aotc::cuda {

class CudaGraph final : public Replay {
 public:
  explicit CudaGraph(const Api& api) : cu(api) {}
  ~CudaGraph() override;

  Status capture(const Script& script);
  Status launch(const Script& script, CUstream stream);

  std::vector<Pipeline*> pipelines;
  int64_t dispatches = 0;

 private:
  // A launch that takes a param.
  struct Node {
    size_t step;
    CUgraphNode handle;
    uint64_t changes;  // that the graph has been given
  };

  Status enqueue_all(const Script& script, CUstream stream);

  const Api& cu;
  CUgraph graph_ = nullptr;  // kept, since its nodes name those of the executable
  CUgraphExec executable_ = nullptr;
  std::vector<Node> nodes_;
};

}  // namespace aotc::cuda
