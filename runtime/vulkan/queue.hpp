// Collects commands into batches, submits them, and knows which have finished.
#pragma once

#include <list>

#include "context.hpp"

namespace aotc::vulkan {

class Queue {
 public:
  explicit Queue(const Context& context) : context_(context), vk(context.vk) {}
  Queue(const Queue&) = delete;
  ~Queue();

  // Makes room for this many commands in the open batch, starting a new one when need be.
  Status reserve(int64_t count) {
    if (!open_ || count_ >= kCommandsPerBatch) AOTC_TRY(start_batch());
    count_ += count;
    return {};
  }
  VkCommandBuffer commands() const { return open_->commands; }
  uint64_t open_batch() const { return submitted_ + 1; }
  uint64_t last_finished() const { return finished_; }
  const Status& health() const { return broken_; }

  Result<uint64_t> submit();
  Result<bool> wait(uint64_t batch, uint64_t timeout_ns, std::recursive_mutex* lock = nullptr);
  bool finished(uint64_t batch);
  // Waits for what was submitted. Afterwards every batch counts as over.
  void close();

 private:
  static constexpr size_t kMostInFlight = 8;  // the host waits when this many batches are
  static constexpr int kCommandsPerBatch = 1024;

  struct Slot {
    VkCommandPool pool = VK_NULL_HANDLE;
    VkCommandBuffer commands = VK_NULL_HANDLE;
    VkFence fence = VK_NULL_HANDLE;
    uint64_t batch = 0;  // the last that was submitted from it
    int sleepers = 0;    // threads inside a wait on the fence, which must not be reset under them
  };

  Result<Slot*> free_slot();
  Status start_batch();
  Status end_and_submit();

  const Context& context_;
  const Api& vk;
  std::list<Slot> slots_;
  Slot* open_ = nullptr;
  int64_t count_ = 0;
  uint64_t submitted_ = 0, finished_ = 0;
  Status broken_;  // once a batch is lost, no later result can be trusted
};

}  // namespace aotc::vulkan
