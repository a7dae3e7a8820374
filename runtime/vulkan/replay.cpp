#include "replay.hpp"

namespace aotc::vulkan {

VulkanReplay::~VulkanReplay() { vk.vkDestroyCommandPool(context_.device, pool_, nullptr); }

Status VulkanReplay::bake(const Script& script, Encoding& shared) {
  // A secondary buffer has a barrier on each side, which a launch or two are better off without.
  constexpr int kFewestCommands = 3;
  loan_.start(++shared.clock);
  const std::vector<Step>& steps = script.steps();
  for (size_t begin = 0, end = 0; begin < steps.size(); begin = end) {
    int commands = 0;
    for (; end < steps.size() && steps[end].varies == steps[begin].varies; ++end)
      commands += !std::holds_alternative<Mark>(steps[end].command);
    Section& section = sections_.emplace_back(Section{begin, end});
    if (commands >= kFewestCommands) AOTC_TRY(bake(script, shared, section));
  }
  return {};
}

Status VulkanReplay::bake(const Script& script, Encoding& shared, Section& section) {
  if (!pool_) {
    auto pool = make<VkCommandPoolCreateInfo>(VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO);
    pool.queueFamilyIndex = context_.queue_family;
    AOTC_VK_MAKE(pool_, vkCreateCommandPool, context_.device, &pool, nullptr);
  }
  auto buffer = make<VkCommandBufferAllocateInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO);
  buffer.commandPool = pool_;
  buffer.level = VK_COMMAND_BUFFER_LEVEL_SECONDARY;
  buffer.commandBufferCount = 1;
  AOTC_VK_MAKE(section.commands, vkAllocateCommandBuffers, context_.device, &buffer);
  const auto inherited = make<VkCommandBufferInheritanceInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_INFO);
  auto begin = make<VkCommandBufferBeginInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO);
  begin.flags = VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT;
  begin.pInheritanceInfo = &inherited;
  AOTC_VK(vkBeginCommandBuffer, section.commands, &begin);
  Encoder encoder(shared, section.content, &loan_);
  encoder.start(section.commands);
  for (size_t step = section.begin; step < section.end; ++step) AOTC_TRY(encoder.encode(script.steps()[step].command));
  encoder.barrier();
  AOTC_VK(vkEndCommandBuffer, section.commands);
  return {};
}

Status VulkanReplay::run(const Script& script, Encoder& encoder) {
  const Step* steps = script.steps().data();
  auto is_changed = [](const Step& step) { return step.changes != 0; };
  Status status;
  bool has_executed = false, has_encoded = false;
  for (Section& section : sections_) {
    if (section.commands && steps[section.begin].varies &&
        std::any_of(steps + section.begin, steps + section.end, is_changed))
      section.commands = VK_NULL_HANDLE;
    if (section.commands && status.ok()) {
      status = encoder.execute(section.commands, section.content);
      has_executed |= status.ok();
    }
    for (size_t step = section.begin; !section.commands && status.ok() && step < section.end; ++step) {
      status = encoder.encode(steps[step].command);
      has_encoded |= status.ok() && !std::holds_alternative<Mark>(steps[step].command);
    }
  }
  if (!status.ok() && (has_executed || has_encoded)) status = backend_.lose_work(status);
  if (!has_executed) return status;
  encoder.use(*this);
  for (Resource* resource : loan_.held()) encoder.use(*resource);
  return status;
}

}  // namespace aotc::vulkan
