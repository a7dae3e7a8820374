#include "cuda_graph.hpp"

#include <algorithm>

#include "code.hpp"
#include "enqueue.hpp"

namespace aotc::cuda {

CudaGraph::~CudaGraph() {
  if (executable_) cu.cuGraphExecDestroy(executable_);
  if (graph_) cu.cuGraphDestroy(graph_);
}

Status CudaGraph::enqueue_all(const Script& script, CUstream stream) {
  for (size_t index = 0; index < script.steps().size(); ++index) {
    const Step& step = script.steps()[index];
    AOTC_TRY(enqueue(cu, step.command, stream));
    const auto* dispatch = std::get_if<Dispatch>(&step.command);
    if (!dispatch) continue;
    ++dispatches;
    if (std::find(pipelines.begin(), pipelines.end(), dispatch->pipeline) == pipelines.end())
      pipelines.push_back(dispatch->pipeline);
    if (!step.varies) continue;
    // What the next command would depend on is the node just made.
    CUstreamCaptureStatus status;
    const CUgraphNode* last = nullptr;
    size_t count = 0;
    AOTC_CU(capture_info, stream, &status, nullptr, nullptr, &last, &count);
    if (count != 1) return {Code::driver_error, "the driver did not capture a launch as one node"};
    nodes_.push_back({index, *last, 0});
  }
  return {};
}

// On a stream of its own, so that neither the caller's streams nor other threads notice.
Status CudaGraph::capture(const Script& script) {
  CUstream stream = nullptr;
  AOTC_CU(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  const Status status = [&]() -> Status {
    AOTC_CU(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_RELAXED);
    const Status enqueued = enqueue_all(script, stream);
    CUgraph captured = nullptr;
    const CUresult ended = cu.cuStreamEndCapture(stream, &captured);
    if (ended == CUDA_SUCCESS) graph_ = captured;
    return !enqueued.ok() || graph_ ? enqueued : cu.failure(ended, "cuStreamEndCapture");
  }();
  cu.cuStreamDestroy(stream);
  AOTC_TRY(status);
  CUgraphExec made = nullptr;
  AOTC_CU(cuGraphInstantiateWithFlags, &made, graph_, 0);
  executable_ = made;
  return {};
}

Status CudaGraph::launch(const Script& script, CUstream stream) {
  for (Node& node : nodes_) {
    const Step& step = script.steps()[node.step];
    if (node.changes == step.changes) continue;
    const Dispatch& dispatch = *std::get_if<Dispatch>(&step.command);
    AOTC_TRY(static_cast<const CudaPipeline&>(*dispatch.pipeline).update(dispatch, executable_, node.handle));
    node.changes = step.changes;
  }
  AOTC_CU(cuGraphLaunch, executable_, stream);
  return {};
}

}  // namespace aotc::cuda
