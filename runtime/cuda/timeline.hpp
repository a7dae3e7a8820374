// Keeps work in program order across the caller's streams, and knows which batches have finished.
// A batch ends with an event. Every call needs the context to be current.
#pragma once

#include <vector>

#include "context.hpp"

namespace aotc::cuda {

class Timeline {
 public:
  Timeline(const Context& context, Stats& stats, CUstream stream) : cu(context.cu), stats_(stats), stream_(stream) {}
  Timeline(const Timeline&) = delete;

  CUstream stream() const { return stream_; }
  bool is_capturing() const { return is_capturing(stream_); }
  uint64_t open_batch() const { return finished_ + pending_.size() + 1; }
  uint64_t last_finished() const { return finished_; }

  // Comes before each command, and calls the driver only after a change of stream.
  Status catch_up() { return lag_ == Lag::none ? Status() : follow_earlier_streams(); }
  Status set_stream(CUstream stream);
  Status hand_over(CUstream stream);

  Result<uint64_t> submit();
  Result<bool> wait(uint64_t batch, uint64_t timeout_ns, std::recursive_mutex* lock = nullptr);
  bool finished(uint64_t batch);
  // Waits for the whole context, as the stream may be gone by now, and destroys the events.
  void close();

 private:
  // What the stream has yet to wait for. A stream that is being captured cannot wait for work outside its graph.
  enum class Lag { none, last_batch, whole_context };

  bool is_capturing(CUstream stream) const;
  Status follow_earlier_streams();
  Status wait_for_last_batch(CUstream stream);
  void finish_oldest();

  const Api& cu;
  Stats& stats_;
  CUstream stream_;
  Lag lag_ = Lag::none;
  uint64_t finished_ = 0;
  std::vector<CUevent> pending_;  // of the batches after `finished_`
  std::vector<CUevent> spare_;
};

}  // namespace aotc::cuda
