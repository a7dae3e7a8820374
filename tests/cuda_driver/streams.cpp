// Streams, events and graphs. Streams never order each other by themselves, as with CU_STREAM_NON_BLOCKING.
#include <chrono>
#include <deque>
#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "state.hpp"

using namespace stand_in;

struct CUgraph_st {
  std::vector<Work> nodes;
  bool is_broken = false;
  CUgraphNode last = nullptr;  // a node's handle is its number, from 1
  bool is_global_capture = false;
};

struct CUstream_st {
  std::deque<Work> queue;
  uint64_t finished = 0;
  CUgraph capture = nullptr;

  void run_to(uint64_t count) {
    while (finished < count) {
      const Work work = std::move(queue.front());
      queue.pop_front();
      if (!state().sticky) work();
      ++finished;
    }
  }
  uint64_t issued() const { return finished + queue.size(); }
};

struct CUevent_st {
  CUstream stream = nullptr;
  uint64_t position = 0;
  bool was_queried = false;
  bool has_clock = false;
  std::shared_ptr<std::chrono::steady_clock::time_point> time;  // set when the stream gets there
};

namespace {

// A destroyed stream leaves this set, but is not freed: its events stay valid.
std::set<CUstream>& streams() {
  static auto* const live = new std::set<CUstream>;
  return *live;
}

CUstream find_stream(CUstream handle) {
  static const CUstream legacy = *streams().insert(new CUstream_st).first;
  return !handle || handle == CU_STREAM_LEGACY ? legacy : streams().count(handle) ? handle : nullptr;
}

}  // namespace

bool stand_in::is_any_stream_capturing() {
  for (CUstream stream : streams())
    if (stream->capture && stream->capture->is_global_capture) return true;
  return false;
}

CUresult stand_in::break_capture(const char* call) {
  for (CUstream stream : streams())
    if (stream->capture) stream->capture->is_broken = true;
  return misuse(call, "it breaks a stream capture", CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

CUresult stand_in::enqueue(const char* call, CUstream handle, Work work) {
  const CUstream stream = find_stream(handle);
  if (!stream) return misuse(call, "there is no such stream", CUDA_ERROR_INVALID_HANDLE);
  if (stream->capture)
    stream->capture->nodes.push_back(std::move(work));
  else
    stream->queue.push_back(std::move(work));
  return CUDA_SUCCESS;
}

void stand_in::finish_all_streams() {
  for (CUstream stream : streams()) stream->run_to(stream->issued());
}

extern "C" {

CUresult cuCtxSynchronize() {
  ENTER(context);
  if (is_any_stream_capturing()) return break_capture(__func__);
  finish_all_streams();
  return state().sticky;
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  ENTER(context);
  REQUIRE(flags == CU_STREAM_NON_BLOCKING);
  streams().insert(*stream = new CUstream_st);
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) {
  ENTER(context);
  REQUIRE(streams().erase(stream));
  stream->run_to(stream->issued());
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream handle) {
  ENTER(unsafe);
  const CUstream stream = find_stream(handle);
  REQUIRE(stream);
  if (stream->capture) return break_capture(__func__);
  stream->run_to(stream->issued());
  return state().sticky;
}

CUresult cuStreamWaitEvent(CUstream handle, CUevent event, unsigned) {
  ENTER(context);
  REQUIRE(find_stream(handle) && event->stream);
  if (find_stream(handle)->capture) return break_capture(__func__);
  return enqueue(__func__, handle, [mark = *event] { mark.stream->run_to(mark.position); });
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  ENTER(context);
  *event = new CUevent_st;
  (*event)->has_clock = !(flags & CU_EVENT_DISABLE_TIMING);
  ++state().live_objects;
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
  ENTER(context);
  delete event;
  --state().live_objects;
  return CUDA_SUCCESS;
}

// A driver would capture the event, which then could not be waited for.
CUresult cuEventRecord(CUevent event, CUstream handle) {
  ENTER(context);
  const CUstream stream = find_stream(handle);
  REQUIRE(stream);
  if (stream->capture) return break_capture(__func__);
  const auto time = event->has_clock ? std::make_shared<std::chrono::steady_clock::time_point>() : nullptr;
  if (time) stream->queue.push_back([time] { *time = std::chrono::steady_clock::now(); });
  *event = {stream, stream->issued(), false, event->has_clock, time};
  return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  ENTER(unsafe);
  for (CUevent event : {start, end}) REQUIRE(event->time && event->stream->finished >= event->position);
  *milliseconds = std::chrono::duration<float, std::milli>(*end->time - *start->time).count();
  return CUDA_SUCCESS;
}

// Unfinished work is not ready at the first asking, and has run by the second.
CUresult cuEventQuery(CUevent event) {
  ENTER(unsafe);
  REQUIRE(event->stream);
  if (event->stream->finished < event->position && !std::exchange(event->was_queried, true))
    return CUDA_ERROR_NOT_READY;
  event->stream->run_to(event->position);
  return state().sticky;
}

CUresult cuEventSynchronize(CUevent event) {
  ENTER(unsafe);
  REQUIRE(event->stream);
  event->stream->run_to(event->position);
  return state().sticky;
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus* status) {
  ENTER(context);
  REQUIRE(find_stream(handle));
  *status = find_stream(handle)->capture ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  ENTER(context);
  REQUIRE(streams().count(stream) && !stream->capture && mode != CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  stream->capture = new CUgraph_st;
  stream->capture->is_global_capture = mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
  return CUDA_SUCCESS;
}

CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t*, CUgraph*,
                                const CUgraphNode** last, size_t* count) {
  ENTER(context);
  REQUIRE(streams().count(stream) && stream->capture);
  *status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
  stream->capture->last = CUgraphNode(stream->capture->nodes.size());
  *last = &stream->capture->last;
  *count = !stream->capture->nodes.empty();
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  ENTER(context);
  REQUIRE(streams().count(stream) && stream->capture);
  *graph = std::exchange(stream->capture, nullptr);
  return (*graph)->is_broken ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long) {
  ENTER(context);
  auto* copy = new CUgraph_st(*graph);
  *executable = reinterpret_cast<CUgraphExec>(copy);
  return CUDA_SUCCESS;
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS* launch) {
  ENTER(context);
  std::vector<Work>& nodes = reinterpret_cast<CUgraph>(executable)->nodes;
  REQUIRE(size_t(node) - 1 < nodes.size());
  return prepare_launch(*launch, nodes[size_t(node) - 1]);
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  ENTER(context);
  if (find_stream(stream) && find_stream(stream)->capture) return break_capture(__func__);
  for (const Work& node : reinterpret_cast<CUgraph>(executable)->nodes)
    if (const CUresult result = enqueue(__func__, stream, node)) return result;
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
  ENTER(context);
  delete graph;
  return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable) { return cuGraphDestroy(reinterpret_cast<CUgraph>(executable)); }

}  // extern "C"
