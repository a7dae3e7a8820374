// Writes commands into a command buffer, each behind a barrier if it depends on an earlier one.
#pragma once

#include "barriers.hpp"
#include "loan.hpp"
#include "parameter_ring.hpp"
#include "queue.hpp"

namespace aotc::vulkan {

// What a device's encoders share.
struct Encoding {
  const Context& context;
  Queue& queue;
  ParameterRing& parameters;
  uint64_t clock = 0;  // counts their barriers
};

class Encoder {
 public:
  // With no loan it writes to the queue's open batch, and else to what `start` is given.
  Encoder(Encoding& shared, Stats& stats, Loan* loan)
      : shared_(shared), vk(shared.context.vk), stats_(stats), loan_(loan), era_(++shared.clock) {}

  // All earlier work is behind a barrier.
  void start(VkCommandBuffer commands);
  VkCommandBuffer commands() const { return commands_; }

  Status encode(const Command& command);
  // Given a place, the kernel reads all its parameters there, whenever it runs.
  Status dispatch(const Dispatch& dispatch, ParameterRing::Place stored = {});
  Status clear(Memory& new_image);
  Status change_layout(Memory& image, VkImageLayout from, VkImageLayout to, Scope earlier, Scope later);
  // Runs a secondary command buffer, which has this much in it and ends with a barrier.
  // Any parameters that it reads from a buffer are put there first.
  Status execute(VkCommandBuffer secondary, const Stats& content, const VulkanMemory* buffer, Span<char> parameters);
  // Keeps a resource until the commands so far have run.
  void use(Resource& resource) {
    if (loan_)
      loan_->hold(resource);
    else
      resource.last_use = batch_;
  }
  void barrier(Scope later = kLaterWork);

 private:
  Status reserve(int64_t count = 1);
  Status begin(Span<Use> uses, const Use& indirect = {});
  Status transfer(const Transfer& transfer);
  Status mark(const Mark& mark);
  template <class Copy> void in_layout(Memory& image, VkImageLayout before, VkImageLayout layout, Copy copy);

  Encoding& shared_;
  const Api& vk;
  Stats& stats_;
  Loan* const loan_;
  VkCommandBuffer commands_ = VK_NULL_HANDLE;
  uint64_t batch_ = 0;
  uint64_t era_;  // the clock at its last barrier
  bool has_work_since_barrier_ = false;
  VkPipeline bound_pipeline_ = VK_NULL_HANDLE;
  VkDescriptorSet bound_set_ = VK_NULL_HANDLE;
};

}  // namespace aotc::vulkan
