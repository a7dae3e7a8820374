// The instance, the chosen device with its queue, and what that device can do.
#pragma once

#include "aotc/vulkan.hpp"
#include "api.hpp"
#include "backend.hpp"

namespace aotc::vulkan {

inline constexpr VkImageSubresourceRange kWholeImage = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1};

VkFormat to_vulkan(Format format);

// The handles are aotc's own unless the device is adopted.
struct Context : AppDevice {
  explicit Context(Stats& counts) : stats(counts) {}
  Context(const Context&) = delete;
  ~Context();

  Status open(const DeviceOptions& options, const AppDevice* app, DeviceInfo& info);

  Api vk;
  Stats& stats;
  bool is_adopted = false;
  bool has_labels = false;
  bool may_cap_loops = false;
  uint32_t timestamp_bits = 0;
  VkPipelineCache pipeline_cache = VK_NULL_HANDLE;
  VkPhysicalDeviceProperties properties{};
  VkPhysicalDeviceMemoryProperties memory{};
  bool shares_host_memory = false;  // so tensors are mapped and need no staging
  FormatSupport formats[size_t(Format::none)];

 private:
  Status create_instance();
  std::vector<VkQueueFamilyProperties> families_of(VkPhysicalDevice candidate) const;
  Status choose_device(int index);
  Status create_device(Features features);
};

}  // namespace aotc::vulkan
