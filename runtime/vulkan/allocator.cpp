#include "allocator.hpp"

namespace aotc::vulkan {
namespace {

constexpr VkMemoryPropertyFlags kLocal = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
constexpr VkMemoryPropertyFlags kMapped = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
constexpr VkMemoryPropertyFlags kCached = VK_MEMORY_PROPERTY_HOST_CACHED_BIT;

}  // namespace

Result<uint32_t> Allocator::memory_type(uint32_t allowed,
                                        std::initializer_list<VkMemoryPropertyFlags> preferences) const {
  for (VkMemoryPropertyFlags flags : preferences)
    for (uint32_t type = 0; type < context_.memory.memoryTypeCount; ++type)
      if (allowed >> type & 1 && (context_.memory.memoryTypes[type].propertyFlags & flags) == flags) return type;
  return fail(Code::unsupported, {"the device has no suitable memory type"});
}

Result<Piece> Allocator::for_buffer(int64_t size, Placement placement) {
  const bool separate_staging = placement == Placement::staging && !context_.shares_host_memory;
  return take(separate_staging ? staging_buffers : device_buffers, size, kGranule, largest_heap());
}

Result<Piece> Allocator::for_image(const VkMemoryRequirements& needs) {
  AOTC_ASSIGN(type, memory_type(needs.memoryTypeBits, {kLocal, 0}));
  return take(first_image_pool + type, int64_t(needs.size), std::max(int64_t(needs.alignment), kGranule),
              largest_heap());
}

uint64_t Allocator::largest_heap() const {
  VkDeviceSize largest = 0;
  for (uint32_t heap = 0; heap < context_.memory.memoryHeapCount; ++heap)
    largest = std::max(largest, context_.memory.memoryHeaps[heap].size);
  return largest;
}

Status Allocator::create(Block& block) {
  block.id = new_id();
  auto allocation = make<VkMemoryAllocateInfo>(VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO);
  allocation.allocationSize = VkDeviceSize(block.size);
  allocation.memoryTypeIndex = block.pool - first_image_pool;
  const bool mapped = block.pool == staging_buffers || (block.pool == device_buffers && context_.shares_host_memory);
  if (block.pool < first_image_pool) {
    auto buffer = make<VkBufferCreateInfo>(VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO);
    buffer.size = VkDeviceSize(block.size);
    buffer.usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
                   VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                   VK_BUFFER_USAGE_TRANSFER_DST_BIT | VK_BUFFER_USAGE_STORAGE_TEXEL_BUFFER_BIT;
    AOTC_VK_MAKE(block.buffer, vkCreateBuffer, context_.device, &buffer, nullptr);
    VkMemoryRequirements needs;
    vk.vkGetBufferMemoryRequirements(context_.device, block.buffer, &needs);
    const uint32_t allowed = needs.memoryTypeBits;
    AOTC_ASSIGN(type, block.pool == staging_buffers ? memory_type(allowed, {kMapped | kCached, kMapped})
                      : mapped ? memory_type(allowed, {kLocal | kMapped | kCached, kLocal | kMapped, kMapped})
                               : memory_type(allowed, {kLocal, 0}));
    allocation.allocationSize = needs.size;
    allocation.memoryTypeIndex = type;
  }
  AOTC_VK_MAKE(block.memory, vkAllocateMemory, context_.device, &allocation, nullptr);
  ++stats_.allocations;
  ++stats_.live_allocations;
  stats_.live_bytes += block.size;
  if (block.buffer) AOTC_VK(vkBindBufferMemory, context_.device, block.buffer, block.memory, 0);
  void* host = nullptr;
  if (mapped) AOTC_VK(vkMapMemory, context_.device, block.memory, 0, VK_WHOLE_SIZE, 0, &host);
  block.host = static_cast<char*>(host);
  return {};
}

void Allocator::destroy(Block& block) {
  vk.vkDestroyBuffer(context_.device, block.buffer, nullptr);
  if (!block.memory) return;
  vk.vkFreeMemory(context_.device, block.memory, nullptr);
  --stats_.live_allocations;
  stats_.live_bytes -= block.size;
}

}  // namespace aotc::vulkan
