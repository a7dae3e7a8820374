#include "memory.hpp"

namespace aotc::vulkan {

VulkanMemory::~VulkanMemory() {
  if (texel_view) context.vk.vkDestroyBufferView(context.device, texel_view, nullptr);
  if (view) context.vk.vkDestroyImageView(context.device, view, nullptr);
  if (image && !is_apps) context.vk.vkDestroyImage(context.device, image, nullptr);
  if (piece.block) allocator.free(piece);
}

Status VulkanMemory::create_buffer(int64_t size, Placement placement) {
  AOTC_ASSIGN(taken, allocator.for_buffer(size, placement));
  piece = taken;
  footprint = piece.size;
  buffer = piece.block->buffer;
  offset = piece.offset;
  id = piece.block->id;
  if (piece.block->host) host = piece.block->host + piece.offset;
  return {};
}

Status VulkanMemory::create_texel_view(int64_t size) {
  const Api& vk = context.vk;
  auto create = make<VkBufferViewCreateInfo>(VK_STRUCTURE_TYPE_BUFFER_VIEW_CREATE_INFO);
  create.buffer = buffer;
  create.format = VK_FORMAT_R32_UINT;
  create.offset = VkDeviceSize(offset);
  create.range = VkDeviceSize(size);
  AOTC_VK_MAKE(texel_view, vkCreateBufferView, context.device, &create, nullptr);
  return {};
}

Status VulkanMemory::create_image(int rank, const Box& box, Format format) {
  const Api& vk = context.vk;
  auto create = make<VkImageCreateInfo>(VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO);
  create.imageType = VkImageType(VK_IMAGE_TYPE_1D + rank - 1);
  create.format = to_vulkan(format);
  create.extent = {box.size[0], box.size[1], box.size[2]};
  create.mipLevels = create.arrayLayers = 1;
  create.samples = VK_SAMPLE_COUNT_1_BIT;
  create.usage = VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT;
  if (context.formats[size_t(format)].writable) create.usage |= VK_IMAGE_USAGE_STORAGE_BIT;

  VkImageFormatProperties most;
  const VkResult asked = vk.vkGetPhysicalDeviceImageFormatProperties(context.physical, create.format, create.imageType,
                                                                     create.tiling, create.usage, 0, &most);
  if (asked == VK_ERROR_FORMAT_NOT_SUPPORTED)
    return fail(Code::unsupported, {"the device has no ", rank, "D ", format_name(format), " textures"});
  if (asked < 0) return failure(asked, "vkGetPhysicalDeviceImageFormatProperties");
  const uint64_t bytes =
      uint64_t(box.size[0]) * box.size[1] * box.size[2] * uint64_t(channel_count(format) * channel_dtype(format).size);
  if (bytes > most.maxResourceSize)
    return fail(Code::unsupported,
                {"a texture of ", bytes, " bytes is too large: the device allows ", most.maxResourceSize});

  AOTC_VK_MAKE(image, vkCreateImage, context.device, &create, nullptr);
  VkMemoryRequirements needs;
  vk.vkGetImageMemoryRequirements(context.device, image, &needs);
  AOTC_ASSIGN(taken, allocator.for_image(needs));
  piece = taken;
  footprint = piece.size;
  id = allocator.new_id();
  AOTC_VK(vkBindImageMemory, context.device, image, piece.block->memory, VkDeviceSize(piece.offset));
  return create_view(rank, format);
}

Status VulkanMemory::create_view(int rank, Format format) {
  const Api& vk = context.vk;
  view_rank = rank;
  view_format = format;
  auto view_info = make<VkImageViewCreateInfo>(VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO);
  view_info.image = image;
  view_info.viewType = VkImageViewType(VK_IMAGE_VIEW_TYPE_1D + rank - 1);
  view_info.format = to_vulkan(format);
  view_info.subresourceRange = kWholeImage;
  AOTC_VK_MAKE(view, vkCreateImageView, context.device, &view_info, nullptr);
  return {};
}

}  // namespace aotc::vulkan
