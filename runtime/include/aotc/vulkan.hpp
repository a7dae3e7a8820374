// Running on an app's own Vulkan device, buffers, images and command buffers. docs/frames.md has the rules.
#pragma once

#include <vulkan/vulkan_core.h>

#include "aotc/device.hpp"

namespace aotc::vulkan {

struct AppRecording;

// Adds a bundle's `features`, and their extensions, to what an app asks of vkCreateDevice.
class Enabler {
 public:
  explicit Enabler(Features features) : features_(features) {}
  Enabler(const Enabler&) = delete;

  // Sets flags in the structs that are already chained to `info`, and chains its own for the rest.
  // This object must live until vkCreateDevice has returned.
  void add_to(VkDeviceCreateInfo& info);

 private:
  Features features_;
  VkPhysicalDeviceFeatures2 core_{};
  VkPhysicalDevice16BitStorageFeatures pairs_{};
  VkPhysicalDevice8BitStorageFeatures bytes_{};
  VkPhysicalDeviceShaderFloat16Int8Features narrow_{};
  VkPhysicalDeviceShaderSubgroupExtendedTypesFeatures wave_types_{};
  VkPhysicalDeviceScalarBlockLayoutFeatures scalar_layout_{};
  std::vector<const char*> extensions_;
};

Features enabled_by(const VkDeviceCreateInfo& info);
// The instance must be for Vulkan 1.1 or later. By default, functions come from the system's loader.
Result<Features> supported_by(VkInstance instance, VkPhysicalDevice physical,
                              PFN_vkGetInstanceProcAddr loader = nullptr);

struct AppDevice {
  VkInstance instance = VK_NULL_HANDLE;  // for Vulkan 1.1 or later
  VkPhysicalDevice physical = VK_NULL_HANDLE;
  VkDevice device = VK_NULL_HANDLE;
  VkQueue queue = VK_NULL_HANDLE;
  uint32_t queue_family = 0;
  Features enabled = feature::none;  // see enabled_by()
  PFN_vkGetInstanceProcAddr loader = nullptr;
  // Called with true before and false after each use of the queue, for an app that uses it from other threads.
  void (*lock_queue)(void* user, bool lock) = nullptr;
  void* user = nullptr;
};

// The app's objects must outlive the device and all that is made on it.
Result<Device> adopt(const AppDevice& app, const DeviceOptions& options = {});

struct AppBuffer {
  VkBuffer buffer = VK_NULL_HANDLE;
  VkDeviceSize size = 0;  // of the whole buffer
  VkBufferUsageFlags usage = 0;
};

// The first level and layer of an image with optimal tiling and one sample.
struct AppImage {
  VkImage image = VK_NULL_HANDLE;
  VkFormat format = VK_FORMAT_UNDEFINED;
  VkImageUsageFlags usage = 0;
};

Result<View> wrap(const Device& device, const AppBuffer& buffer, const DType& dtype, Dims shape, VkDeviceSize offset);
Result<AnyTexture> wrap(const Device& device, const AppImage& image, Dims shape);

// A dense tensor that starts `offset` bytes into the buffer.
template <class T, int N>
Result<TensorOf<T, N>> tensor(const Device& device, const AppBuffer& buffer, const detail::Indices<N>& shape,
                              VkDeviceSize offset = 0) {
  return detail::typed<TensorOf<T, N>>(
      wrap(device, buffer, detail::base_dtype<T>, detail::full_shape<T, N>(shape), offset));
}
// The shape is the image's extent in reverse: {height, width}.
template <int N>
Result<RWTexture<N>> texture(const Device& device, const AppImage& image, const detail::Indices<N>& shape) {
  return detail::typed<RWTexture<N>>(wrap(device, image, shape));
}

// An app's image can be used only between these two, which take effect in program order.
Status acquire(const AnyTexture& image, VkImageLayout layout_before);
Status release(const AnyTexture& image, VkImageLayout layout_after);
template <int N> Status acquire(const Texture<N>& image, VkImageLayout before) { return acquire(image.any(), before); }
template <int N> Status release(const Texture<N>& image, VkImageLayout after) { return release(image.any(), after); }

// The app's stages that a recording waits for, and that wait for it.
struct Stages {
  VkPipelineStageFlags before = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
  VkPipelineStageFlags after = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
};

// Work in the app's command buffer, with all that it needs. Drop it once the app's fence says that the
// commands have run, or once they never will.
class Recording {
 public:
  Recording() = default;
  Recording(std::shared_ptr<detail::DeviceState> device, AppRecording* state)
      : device_(std::move(device)), state_(state) {}
  Recording(Recording&& other) noexcept { *this = std::move(other); }
  Recording& operator=(Recording&& other) noexcept;
  ~Recording() { drop(); }

  Status end();
  // Drops it, and gives any fault that a kernel has reported.
  Status finish();

 private:
  void drop();

  std::shared_ptr<detail::DeviceState> device_;
  AppRecording* state_ = nullptr;
};

// Until end(), this thread's launches, copies, fills and graph runs go into `commands`: a primary command buffer
// for the device's queue, being recorded, and outside a render pass.
Result<Recording> record(const Device& device, VkCommandBuffer commands, Stages stages = {});

}  // namespace aotc::vulkan
