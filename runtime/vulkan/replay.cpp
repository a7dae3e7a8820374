#include "replay.hpp"

#include "pipeline.hpp"

namespace aotc::vulkan {

VulkanReplay::~VulkanReplay() { vk.vkDestroyCommandPool(context_.device, pool_, nullptr); }

bool VulkanReplay::place_blocks(const Script& script) {
  const auto alignment = std::max<int64_t>(int64_t(context_.properties.limits.minUniformBufferOffsetAlignment), 16);
  int64_t end = 0;
  for (size_t index = 0; index < script.steps().size(); ++index) {
    const Step& step = script.steps()[index];
    if (!step.varies) continue;
    if (!static_cast<VulkanPipeline*>(std::get_if<Dispatch>(&step.command)->pipeline)->can_unpush()) return false;
    blocks_.push_back({index, uint32_t(end)});
    end += round_up(int64_t(step.parameters.size()), alignment);
    if (end > INT32_MAX) return false;
  }
  bytes_.resize(size_t(end));
  return true;
}

Status VulkanReplay::bake(const Script& script, Encoding& shared) {
  if (!place_blocks(script)) return {};
  loan_.start(++shared.clock);
  if (!blocks_.empty()) {
    AOTC_ASSIGN(created, backend_.create_buffer(int64_t(bytes_.size()), Placement::device));
    buffer_ = &own(*created);
    loan_.hold(*buffer_);
    backend_.release(buffer_);
  }
  auto pool = make<VkCommandPoolCreateInfo>(VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO);
  pool.queueFamilyIndex = context_.queue_family;
  AOTC_VK_MAKE(pool_, vkCreateCommandPool, context_.device, &pool, nullptr);
  auto buffer = make<VkCommandBufferAllocateInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO);
  buffer.commandPool = pool_;
  buffer.level = VK_COMMAND_BUFFER_LEVEL_SECONDARY;
  buffer.commandBufferCount = 1;
  AOTC_VK_MAKE(commands_, vkAllocateCommandBuffers, context_.device, &buffer);
  const auto inherited = make<VkCommandBufferInheritanceInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_INFO);
  auto begin = make<VkCommandBufferBeginInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO);
  begin.flags = VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT;
  begin.pInheritanceInfo = &inherited;
  AOTC_VK(vkBeginCommandBuffer, commands_, &begin);
  AOTC_TRY(encode(script, shared));
  AOTC_VK(vkEndCommandBuffer, commands_);
  return {};
}

Status VulkanReplay::encode(const Script& script, Encoding& shared) {
  Encoder encoder(shared, content_, &loan_);
  encoder.start(commands_);
  const Block* block = blocks_.data();
  for (const Step& step : script.steps())
    AOTC_TRY(step.varies ? encoder.dispatch(*std::get_if<Dispatch>(&step.command), {buffer_, block++->offset})
                         : encoder.encode(step.command));
  encoder.barrier();
  return {};
}

// The blocks go with every run, as the one that carried a change may never be submitted.
Result<bool> VulkanReplay::run(const Script& script, Encoder& encoder) {
  if (!commands_) return false;
  for (const Block& block : blocks_) {
    const std::vector<char>& parameters = script.steps()[block.step].parameters;
    std::memcpy(&bytes_[block.offset], parameters.data(), parameters.size());
  }
  AOTC_TRY(encoder.execute(commands_, content_, buffer_, bytes_));
  encoder.use(*this);
  for (Resource* resource : loan_.held()) encoder.use(*resource);
  return true;
}

}  // namespace aotc::vulkan
