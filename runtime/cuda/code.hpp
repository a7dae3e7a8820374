// Chooses among a program's cubins and PTX, and loads the choice.
#pragma once

#include <vector>

#include "context.hpp"

namespace aotc::cuda {

// Those that the device and driver should accept, best first; or why there are none.
Result<std::vector<const tables::CudaImage*>> usable_images(const Context& context, const tables::Program& program);

class CudaPipeline final : public Pipeline {
 public:
  explicit CudaPipeline(const Context& context) : context_(context), cu(context.cu) {}
  ~CudaPipeline() override;

  Status load(const tables::Program& table);
  Status launch(const Dispatch& dispatch, CUstream stream) const;
  // Gives a captured launch these parameters, in later runs of the graph.
  Status update(const Dispatch& dispatch, CUgraphExec graph, CUgraphNode node) const;

 private:
  const Context& context_;
  const Api& cu;
  CUmodule module_ = nullptr;
  CUfunction function_ = nullptr;
};

}  // namespace aotc::cuda
