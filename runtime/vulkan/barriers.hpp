// The barriers that aotc records.
#pragma once

#include "context.hpp"

namespace aotc::vulkan {

// One side of a barrier.
struct Scope {
  VkPipelineStageFlags stages;
  VkAccessFlags access;
};

inline constexpr VkPipelineStageFlags kWorkStages =
    VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
inline constexpr Scope kEarlierWork = {kWorkStages, VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT};
inline constexpr Scope kLaterWork = {kWorkStages,
                                     kEarlierWork.access | VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT};
inline constexpr Scope kLaterIndirectWork = {kWorkStages | VK_PIPELINE_STAGE_DRAW_INDIRECT_BIT,
                                             kLaterWork.access | VK_ACCESS_INDIRECT_COMMAND_READ_BIT};
inline constexpr Scope kHost = {VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT};

// Whatever an app does in these stages. aotc's own are among them, as its other command buffers come and go too.
constexpr Scope earlier_in(VkPipelineStageFlags stages) { return {stages | kWorkStages, VK_ACCESS_MEMORY_WRITE_BIT}; }
constexpr Scope later_in(VkPipelineStageFlags stages) {
  return {stages | kWorkStages, VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};
}

inline void memory_barrier(const Api& vk, VkCommandBuffer commands, Scope earlier, Scope later) {
  auto memory = make<VkMemoryBarrier>(VK_STRUCTURE_TYPE_MEMORY_BARRIER);
  memory.srcAccessMask = earlier.access;
  memory.dstAccessMask = later.access;
  vk.vkCmdPipelineBarrier(commands, earlier.stages, later.stages, 0, 1, &memory, 0, nullptr, 0, nullptr);
}

inline void change_layout(const Api& vk, VkCommandBuffer commands, VkImage image, VkImageLayout from, VkImageLayout to,
                          Scope earlier = kEarlierWork, Scope later = kLaterWork) {
  auto change = make<VkImageMemoryBarrier>(VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER);
  change.srcAccessMask = earlier.access;
  change.dstAccessMask = later.access;
  change.oldLayout = from;
  change.newLayout = to;
  change.srcQueueFamilyIndex = change.dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED;
  change.image = image;
  change.subresourceRange = kWholeImage;
  vk.vkCmdPipelineBarrier(commands, earlier.stages, later.stages, 0, 0, nullptr, 0, nullptr, 1, &change);
}

}  // namespace aotc::vulkan
