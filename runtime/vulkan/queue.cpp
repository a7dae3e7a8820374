#include "queue.hpp"

#include <algorithm>
#include <utility>

#include "barriers.hpp"

namespace aotc::vulkan {

Queue::~Queue() {
  for (const Slot& slot : slots_) {
    vk.vkDestroyFence(context_.device, slot.fence, nullptr);
    vk.vkDestroyCommandPool(context_.device, slot.pool, nullptr);
  }
}

void Queue::close() {
  if (context_.is_adopted) (void)submit();  // the app may look at the results in its own buffers
  for (const Slot& slot : slots_) {
    if (slot.batch <= finished_) continue;
    // Only a lost device excuses freeing what may be in use.
    for (int tries = 0; tries < 100; ++tries)
      if (const VkResult result = vk.vkWaitForFences(context_.device, 1, &slot.fence, VK_TRUE, UINT64_MAX);
          result == VK_SUCCESS || result == VK_ERROR_DEVICE_LOST)
        break;
  }
  finished_ = UINT64_MAX;
}

// Goes by the waits that the caller has made, so the number of slots settles within its first frames.
Result<Queue::Slot*> Queue::free_slot() {
  if (submitted_ - finished_ >= kMostInFlight && !finished(finished_ + 1))
    AOTC_TRY(wait(finished_ + 1, UINT64_MAX).status());
  for (Slot& slot : slots_)
    if (slot.batch <= finished_ && slot.sleepers == 0) return &slot;
  return &slots_.emplace_back();
}

Status Queue::start_batch() {
  AOTC_TRY(submit().status());
  AOTC_ASSIGN(slot, free_slot());
  if (!slot->pool) {
    auto pool = make<VkCommandPoolCreateInfo>(VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO);
    pool.flags = VK_COMMAND_POOL_CREATE_TRANSIENT_BIT;
    pool.queueFamilyIndex = context_.queue_family;
    AOTC_VK_MAKE(slot->pool, vkCreateCommandPool, context_.device, &pool, nullptr);
  }
  if (!slot->commands) {
    auto buffer = make<VkCommandBufferAllocateInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO);
    buffer.commandPool = slot->pool;
    buffer.commandBufferCount = 1;
    AOTC_VK_MAKE(slot->commands, vkAllocateCommandBuffers, context_.device, &buffer);
  }
  if (!slot->fence) {
    const auto fence = make<VkFenceCreateInfo>(VK_STRUCTURE_TYPE_FENCE_CREATE_INFO);
    AOTC_VK_MAKE(slot->fence, vkCreateFence, context_.device, &fence, nullptr);
  }
  AOTC_VK(vkResetFences, context_.device, 1, &slot->fence);
  AOTC_VK(vkResetCommandPool, context_.device, slot->pool, 0);
  auto begin = make<VkCommandBufferBeginInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO);
  begin.flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT;
  AOTC_VK(vkBeginCommandBuffer, slot->commands, &begin);
  if (context_.is_adopted)
    memory_barrier(vk, slot->commands, earlier_in(VK_PIPELINE_STAGE_ALL_COMMANDS_BIT), kLaterWork);
  open_ = slot;
  count_ = 0;
  return {};
}

Status Queue::end_and_submit() {
  Slot& slot = *std::exchange(open_, nullptr);
  if (context_.is_adopted)
    memory_barrier(vk, slot.commands, kEarlierWork, later_in(VK_PIPELINE_STAGE_ALL_COMMANDS_BIT));
  memory_barrier(vk, slot.commands, kEarlierWork, kHost);
  AOTC_VK(vkEndCommandBuffer, slot.commands);
  auto info = make<VkSubmitInfo>(VK_STRUCTURE_TYPE_SUBMIT_INFO);
  info.commandBufferCount = 1;
  info.pCommandBuffers = &slot.commands;
  if (context_.lock_queue) context_.lock_queue(context_.user, true);
  const VkResult result = vk.vkQueueSubmit(context_.queue, 1, &info, slot.fence);
  if (context_.lock_queue) context_.lock_queue(context_.user, false);
  if (result < 0) return failure(result, "vkQueueSubmit");
  slot.batch = ++submitted_;
  ++context_.stats.submissions;
  return {};
}

Result<uint64_t> Queue::submit() {
  if (open_ && broken_.ok()) broken_ = end_and_submit();
  if (!broken_.ok()) return broken_;
  return submitted_;
}

Result<bool> Queue::wait(uint64_t batch, uint64_t timeout_ns, std::recursive_mutex* lock) {
  if (batch > submitted_) AOTC_TRY(submit().status());
  if (!broken_.ok()) return broken_;
  batch = std::min(batch, submitted_);
  if (batch <= finished_) return true;
  // A fence also covers all that was submitted before it.
  Slot& slot = *std::find_if(slots_.begin(), slots_.end(), [&](const Slot& each) { return each.batch == batch; });
  context_.stats.waits += timeout_ns != 0;
  ++slot.sleepers;
  const VkResult result = [&, fence = slot.fence] {
    const Unlocked others_may_work(timeout_ns ? lock : nullptr);
    return vk.vkWaitForFences(context_.device, 1, &fence, VK_TRUE, timeout_ns);
  }();
  --slot.sleepers;
  if (result == VK_ERROR_DEVICE_LOST) {
    open_ = nullptr;
    broken_ = failure(result, "vkWaitForFences");
  }
  if (result < 0) return failure(result, "vkWaitForFences");
  if (result == VK_SUCCESS) finished_ = std::max(finished_, batch);
  return result == VK_SUCCESS;
}

bool Queue::finished(uint64_t batch) { return batch <= finished_ || (batch <= submitted_ && *wait(batch, 0)); }

}  // namespace aotc::vulkan
