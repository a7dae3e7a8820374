// The Vulkan functions in use, looked up at run time so that programs start without a driver.
#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include "message.hpp"

// clang-format off
#define AOTC_INSTANCE_FUNCTIONS(X) \
  X(vkDestroyInstance) X(vkEnumeratePhysicalDevices) X(vkGetPhysicalDeviceProperties) \
  X(vkGetPhysicalDeviceProperties2) X(vkGetPhysicalDeviceFeatures2) X(vkGetPhysicalDeviceMemoryProperties) \
  X(vkGetPhysicalDeviceQueueFamilyProperties) X(vkGetPhysicalDeviceFormatProperties) \
  X(vkGetPhysicalDeviceImageFormatProperties) X(vkEnumerateDeviceExtensionProperties) X(vkCreateDevice) \
  X(vkGetDeviceProcAddr)

#define AOTC_DEVICE_FUNCTIONS(X) \
  X(vkDestroyDevice) X(vkGetDeviceQueue) X(vkQueueSubmit) X(vkAllocateMemory) X(vkFreeMemory) \
  X(vkMapMemory) X(vkCreateBuffer) X(vkDestroyBuffer) X(vkGetBufferMemoryRequirements) X(vkBindBufferMemory) \
  X(vkCreateImage) X(vkDestroyImage) X(vkGetImageMemoryRequirements) X(vkBindImageMemory) X(vkCreateImageView) \
  X(vkDestroyImageView) X(vkCreateSampler) X(vkDestroySampler) X(vkCreateShaderModule) X(vkDestroyShaderModule) \
  X(vkCreateComputePipelines) X(vkDestroyPipeline) X(vkCreatePipelineLayout) X(vkDestroyPipelineLayout) \
  X(vkCreateDescriptorSetLayout) X(vkDestroyDescriptorSetLayout) X(vkCreateDescriptorPool) \
  X(vkDestroyDescriptorPool) X(vkAllocateDescriptorSets) X(vkUpdateDescriptorSets) X(vkCreateCommandPool) \
  X(vkDestroyCommandPool) X(vkResetCommandPool) X(vkAllocateCommandBuffers) X(vkBeginCommandBuffer) \
  X(vkEndCommandBuffer) X(vkCreateFence) X(vkDestroyFence) X(vkResetFences) X(vkWaitForFences) X(vkCmdBindPipeline) \
  X(vkCmdBindDescriptorSets) X(vkCmdPushConstants) X(vkCmdDispatch) X(vkCmdPipelineBarrier) X(vkCmdCopyBuffer) \
  X(vkCmdFillBuffer) X(vkCmdClearColorImage) X(vkCmdCopyBufferToImage) X(vkCmdCopyImageToBuffer) \
  X(vkCmdDispatchIndirect) X(vkCmdExecuteCommands) X(vkCreatePipelineCache) X(vkDestroyPipelineCache) \
  X(vkGetPipelineCacheData) X(vkCreateQueryPool) X(vkDestroyQueryPool) X(vkCmdResetQueryPool) X(vkCmdWriteTimestamp) \
  X(vkCmdCopyQueryPoolResults) X(vkCmdUpdateBuffer) X(vkCreateBufferView) X(vkDestroyBufferView)

#define AOTC_LABEL_FUNCTIONS(X) X(vkCmdBeginDebugUtilsLabelEXT) X(vkCmdEndDebugUtilsLabelEXT)
// clang-format on

namespace aotc::vulkan {

using namespace detail;

struct Api {
  PFN_vkGetInstanceProcAddr vkGetInstanceProcAddr = nullptr;
  PFN_vkCreateInstance vkCreateInstance = nullptr;
#define AOTC_DECLARE(name) PFN_##name name = nullptr;
  AOTC_INSTANCE_FUNCTIONS(AOTC_DECLARE)
  AOTC_DEVICE_FUNCTIONS(AOTC_DECLARE)
  AOTC_LABEL_FUNCTIONS(AOTC_DECLARE)
#undef AOTC_DECLARE

  Status open_library(PFN_vkGetInstanceProcAddr loader = nullptr);
  Status load(VkInstance instance);
  void load(VkDevice device);
};

Status failure(VkResult result, const char* call);

// A zeroed Vulkan struct with its type set.
template <class Info> Info make(VkStructureType type) {
  Info info{};
  info.sType = type;
  return info;
}

}  // namespace aotc::vulkan

// Calls a function of `vk`, and returns from the caller if it fails.
#define AOTC_VK(name, ...)                                                                                          \
  do {                                                                                                              \
    if (const VkResult result_ = vk.name(__VA_ARGS__); result_ < 0) return ::aotc::vulkan::failure(result_, #name); \
  } while (false)

// The same for a call that makes `handle`, which is left null by a failure; the driver may write anything to it.
#define AOTC_VK_MAKE(handle, name, ...) \
  do {                                  \
    handle = VK_NULL_HANDLE;            \
    auto made_ = handle;                \
    AOTC_VK(name, __VA_ARGS__, &made_); \
    handle = made_;                     \
  } while (false)
