// Stands for an app's own renderer: plain Vulkan, which knows nothing of aotc.
#pragma once

#include <vulkan/vulkan.h>

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <vector>

class Renderer {
 public:
  struct Buffer {
    VkBuffer handle;
    void* host;
  };
  struct Frame {
    VkCommandBuffer commands;
    VkFence fence;
  };

  // `adjust` may add to what the device is asked for.
  explicit Renderer(const std::function<void(VkDeviceCreateInfo&)>& adjust,
                    std::vector<const char*> instance_extensions = {}, uint32_t version = VK_API_VERSION_1_1) {
    auto application = make<VkApplicationInfo>(VK_STRUCTURE_TYPE_APPLICATION_INFO);
    application.apiVersion = version;
    auto instance_info = make<VkInstanceCreateInfo>(VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO);
    instance_info.pApplicationInfo = &application;
    instance_info.enabledExtensionCount = uint32_t(instance_extensions.size());
    instance_info.ppEnabledExtensionNames = instance_extensions.data();
    must(vkCreateInstance(&instance_info, nullptr, &instance));
    uint32_t count = 1;
    must(vkEnumeratePhysicalDevices(instance, &count, &physical));

    VkQueueFamilyProperties families[16];
    count = 16;
    vkGetPhysicalDeviceQueueFamilyProperties(physical, &count, families);
    while (queue_family + 1 < count && !(families[queue_family].queueFlags & VK_QUEUE_COMPUTE_BIT)) ++queue_family;
    const float priority = 1;
    auto queue_info = make<VkDeviceQueueCreateInfo>(VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO);
    queue_info.queueFamilyIndex = queue_family;
    queue_info.queueCount = 1;
    queue_info.pQueuePriorities = &priority;
    auto device_info = make<VkDeviceCreateInfo>(VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO);
    device_info.queueCreateInfoCount = 1;
    device_info.pQueueCreateInfos = &queue_info;
    adjust(device_info);
    must(vkCreateDevice(physical, &device_info, nullptr, &device));
    vkGetDeviceQueue(device, queue_family, 0, &queue);

    auto pool_info = make<VkCommandPoolCreateInfo>(VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO);
    pool_info.flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT;
    pool_info.queueFamilyIndex = queue_family;
    must(vkCreateCommandPool(device, &pool_info, nullptr, &pool_));
  }
  Renderer(const Renderer&) = delete;

  ~Renderer() {
    vkDeviceWaitIdle(device);
    for (VkFence fence : fences_) vkDestroyFence(device, fence, nullptr);
    for (VkImage image : images_) vkDestroyImage(device, image, nullptr);
    for (VkBuffer buffer : buffers_) vkDestroyBuffer(device, buffer, nullptr);
    for (VkDeviceMemory memory : memories_) vkFreeMemory(device, memory, nullptr);
    vkDestroyCommandPool(device, pool_, nullptr);
    vkDestroyDevice(device, nullptr);
    vkDestroyInstance(instance, nullptr);
  }

  Buffer mapped_buffer(VkDeviceSize size, VkBufferUsageFlags usage) {
    auto info = make<VkBufferCreateInfo>(VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO);
    info.size = size;
    info.usage = usage;
    Buffer buffer;
    must(vkCreateBuffer(device, &info, nullptr, &buffer.handle));
    buffers_.push_back(buffer.handle);
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(device, buffer.handle, &needs);
    const VkDeviceMemory memory =
        allocate(needs, VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT);
    must(vkBindBufferMemory(device, buffer.handle, memory, 0));
    must(vkMapMemory(device, memory, 0, VK_WHOLE_SIZE, 0, &buffer.host));
    return buffer;
  }

  VkImage image(uint32_t width, uint32_t height, VkFormat format, VkImageUsageFlags usage) {
    auto info = make<VkImageCreateInfo>(VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO);
    info.imageType = VK_IMAGE_TYPE_2D;
    info.format = format;
    info.extent = {width, height, 1};
    info.mipLevels = info.arrayLayers = 1;
    info.samples = VK_SAMPLE_COUNT_1_BIT;
    info.usage = usage;
    must(vkCreateImage(device, &info, nullptr, &images_.emplace_back()));
    VkMemoryRequirements needs;
    vkGetImageMemoryRequirements(device, images_.back(), &needs);
    must(vkBindImageMemory(device, images_.back(), allocate(needs, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT), 0));
    return images_.back();
  }

  Frame frame() {
    auto commands_info = make<VkCommandBufferAllocateInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO);
    commands_info.commandPool = pool_;
    commands_info.commandBufferCount = 1;
    auto fence_info = make<VkFenceCreateInfo>(VK_STRUCTURE_TYPE_FENCE_CREATE_INFO);
    fence_info.flags = VK_FENCE_CREATE_SIGNALED_BIT;
    Frame frame;
    must(vkAllocateCommandBuffers(device, &commands_info, &frame.commands));
    must(vkCreateFence(device, &fence_info, nullptr, &frame.fence));
    fences_.push_back(frame.fence);
    return frame;
  }

  void wait(const Frame& frame) const { must(vkWaitForFences(device, 1, &frame.fence, VK_TRUE, UINT64_MAX)); }

  void begin(const Frame& frame) const {
    const auto info = make<VkCommandBufferBeginInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO);
    must(vkBeginCommandBuffer(frame.commands, &info));
  }

  // In place of a swap chain. The image is in VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL.
  void show(const Frame& frame, VkImage image, uint32_t width, uint32_t height, const Buffer& screen) const {
    const VkBufferImageCopy region = {0, 0, 0, {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1}, {}, {width, height, 1}};
    vkCmdCopyImageToBuffer(frame.commands, image, VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL, screen.handle, 1, &region);
    auto to_host = make<VkMemoryBarrier>(VK_STRUCTURE_TYPE_MEMORY_BARRIER);
    to_host.srcAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT;
    to_host.dstAccessMask = VK_ACCESS_HOST_READ_BIT;
    vkCmdPipelineBarrier(frame.commands, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &to_host, 0,
                         nullptr, 0, nullptr);
  }

  void submit(const Frame& frame) const {
    must(vkEndCommandBuffer(frame.commands));
    must(vkResetFences(device, 1, &frame.fence));
    auto info = make<VkSubmitInfo>(VK_STRUCTURE_TYPE_SUBMIT_INFO);
    info.commandBufferCount = 1;
    info.pCommandBuffers = &frame.commands;
    must(vkQueueSubmit(queue, 1, &info, frame.fence));
  }

  VkInstance instance;
  VkPhysicalDevice physical;
  VkDevice device;
  VkQueue queue;
  uint32_t queue_family = 0;

 private:
  template <class Info> static Info make(VkStructureType type) {
    Info info{};
    info.sType = type;
    return info;
  }

  static void must(VkResult result) {
    if (result >= 0) return;
    std::fprintf(stderr, "the renderer failed with VkResult %d\n", result);
    std::exit(1);
  }

  VkDeviceMemory allocate(const VkMemoryRequirements& needs, VkMemoryPropertyFlags flags) {
    VkPhysicalDeviceMemoryProperties offered;
    vkGetPhysicalDeviceMemoryProperties(physical, &offered);
    auto info = make<VkMemoryAllocateInfo>(VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO);
    info.allocationSize = needs.size;
    uint32_t& type = info.memoryTypeIndex;
    while (!(needs.memoryTypeBits >> type & 1) || (offered.memoryTypes[type].propertyFlags & flags) != flags) ++type;
    must(vkAllocateMemory(device, &info, nullptr, &memories_.emplace_back()));
    return memories_.back();
  }

  VkCommandPool pool_;
  std::vector<VkFence> fences_;
  std::vector<VkImage> images_;
  std::vector<VkBuffer> buffers_;
  std::vector<VkDeviceMemory> memories_;
};
