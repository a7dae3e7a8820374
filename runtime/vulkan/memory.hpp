// A buffer or an image on a Vulkan device.
#pragma once

#include "allocator.hpp"
#include "hazards.hpp"

namespace aotc::vulkan {

struct VulkanMemory final : Memory {
  VulkanMemory(const Context& owner, Allocator& source) : context(owner), allocator(source) {}
  ~VulkanMemory() override;

  Status create_buffer(int64_t size, Placement placement);
  Status create_texel_view(int64_t size);
  Status create_image(int rank, const Box& box, Format format);
  Status create_view(int rank, Format format);

  const Context& context;
  Allocator& allocator;
  bool is_apps = false;
  Piece piece;
  VkBuffer buffer = VK_NULL_HANDLE;
  int64_t offset = 0;                        // in that
  uint64_t id = 0;                           // of the VkBuffer or the image
  VkBufferView texel_view = VK_NULL_HANDLE;  // of a FaultRecord
  VkImage image = VK_NULL_HANDLE;
  VkImageView view = VK_NULL_HANDLE;
  int view_rank = 0;
  Format view_format = Format::none;
  Hazards hazards;
};

inline VulkanMemory& own(Memory& memory) { return static_cast<VulkanMemory&>(memory); }

// Between transfers an image is in this layout, so that barriers between launches need not name it.
inline constexpr VkImageLayout kImageLayout = VK_IMAGE_LAYOUT_GENERAL;

}  // namespace aotc::vulkan
