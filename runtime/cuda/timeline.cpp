#include "timeline.hpp"

#include <algorithm>
#include <chrono>
#include <thread>

namespace aotc::cuda {

// The query fails for the legacy stream while a capture elsewhere forbids its use.
bool Timeline::is_capturing(CUstream stream) const {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  return cu.cuStreamIsCapturing(stream, &status) == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT ||
         status != CU_STREAM_CAPTURE_STATUS_NONE;
}

Status Timeline::follow_earlier_streams() {
  if (is_capturing()) return {};
  if (lag_ == Lag::last_batch) {
    AOTC_TRY(wait_for_last_batch(stream_));
  } else if (const CUresult result = cu.cuCtxSynchronize(); result != CUDA_SUCCESS) {
    return cu.failure(result, "cuCtxSynchronize");
  }
  lag_ = Lag::none;
  return {};
}

Status Timeline::wait_for_last_batch(CUstream stream) {
  if (!pending_.empty()) AOTC_CU(cuStreamWaitEvent, stream, pending_.back(), 0);
  return {};
}

Status Timeline::set_stream(CUstream stream) {
  if (stream == stream_) return {};
  if (!is_capturing()) {
    AOTC_TRY(submit().status());
    lag_ = Lag::last_batch;
  } else if (is_capturing(stream)) {
    lag_ = Lag::whole_context;  // no event can mark what the old stream held before the capture
  } else {
    return fail(Code::invalid_argument, {"the stream cannot change to one outside its capture until that ends"});
  }
  stream_ = stream;
  return {};
}

Status Timeline::hand_over(CUstream stream) {
  auto named = [](CUstream each) { return each ? each : CU_STREAM_LEGACY; };
  if (named(stream) == named(stream_)) return catch_up();
  if (is_capturing(stream)) return {};  // whoever captures has waited for earlier work, or replays after it
  AOTC_TRY(submit().status());
  return wait_for_last_batch(stream);
}

Result<uint64_t> Timeline::submit() {
  if (is_capturing())
    return fail(Code::invalid_argument,
                {"the stream is being captured, so its work has not started and cannot be waited for or read"});
  AOTC_TRY(catch_up());
  if (spare_.empty() && !pending_.empty()) finished(finished_ + 1);
  if (spare_.empty()) {
    CUevent event = nullptr;
    AOTC_CU(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
    spare_.push_back(event);
  }
  AOTC_CU(cuEventRecord, spare_.back(), stream_);
  pending_.push_back(spare_.back());
  spare_.pop_back();
  ++stats_.submissions;
  return open_batch() - 1;
}

Result<bool> Timeline::wait(uint64_t batch, uint64_t timeout_ns, std::recursive_mutex* lock) {
  using std::chrono::steady_clock;
  if (batch >= open_batch()) AOTC_TRY(submit().status());
  batch = std::min(batch, open_batch() - 1);
  if (batch <= finished_) return true;
  const CUevent event = pending_[size_t(batch - finished_ - 1)];
  stats_.waits += timeout_ns != 0;
  // Another thread may meanwhile record the event anew, but only once this batch is over.
  if (const Unlocked others_may_work(timeout_ns ? lock : nullptr); timeout_ns == UINT64_MAX) {
    AOTC_CU(cuEventSynchronize, event);
  } else {
    // The driver has no timed wait.
    const steady_clock::time_point start = steady_clock::now();
    for (CUresult result; (result = cu.cuEventQuery(event)) != CUDA_SUCCESS;) {
      if (result != CUDA_ERROR_NOT_READY) return cu.failure(result, "cuEventQuery");
      const auto spent = uint64_t(std::chrono::nanoseconds(steady_clock::now() - start).count());
      if (spent >= timeout_ns) return false;
      std::this_thread::sleep_for(
          std::chrono::nanoseconds(std::min<uint64_t>({spent / 8, timeout_ns - spent, 1000000})));
    }
  }
  while (finished_ < batch) finish_oldest();
  return true;
}

bool Timeline::finished(uint64_t batch) {
  while (finished_ < batch && !pending_.empty() && cu.cuEventQuery(pending_.front()) == CUDA_SUCCESS) finish_oldest();
  return batch <= finished_;
}

void Timeline::finish_oldest() {
  spare_.push_back(pending_.front());
  pending_.erase(pending_.begin());
  ++finished_;
}

void Timeline::close() {
  cu.cuCtxSynchronize();
  while (!pending_.empty()) finish_oldest();
  for (CUevent event : spare_) cu.cuEventDestroy(event);
  spare_.clear();
}

}  // namespace aotc::cuda
