/* aotc/vulkan.hpp for C, with the conventions of aotc/aotc.h. */
#ifndef AOTC_VULKAN_H
#define AOTC_VULKAN_H

#include <vulkan/vulkan_core.h>

#include "aotc/aotc.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct aotc_enabler aotc_enabler;
typedef struct aotc_recording aotc_recording;

/* Adds a bundle's features to `info`. Drop the enabler once vkCreateDevice has returned. */
aotc_code aotc_vulkan_enable(uint32_t features, VkDeviceCreateInfo* info, aotc_enabler** enabler);
void aotc_enabler_drop(aotc_enabler* enabler);
uint32_t aotc_vulkan_enabled_by(const VkDeviceCreateInfo* info);
aotc_code aotc_vulkan_supported_by(VkInstance instance, VkPhysicalDevice physical, PFN_vkGetInstanceProcAddr loader,
                                   uint32_t* features);

typedef struct aotc_app_device {
  VkInstance instance;
  VkPhysicalDevice physical;
  VkDevice device;
  VkQueue queue;
  uint32_t queue_family;
  uint32_t enabled;
  PFN_vkGetInstanceProcAddr loader; /* these three may be NULL */
  void (*lock_queue)(void* user, bool lock);
  void* user;
} aotc_app_device;

aotc_code aotc_vulkan_adopt(const aotc_app_device* app, const aotc_options* options, aotc_device** device);
aotc_code aotc_vulkan_tensor(const aotc_device* device, VkBuffer buffer, VkDeviceSize buffer_size,
                             VkBufferUsageFlags usage, VkDeviceSize offset, const aotc_dtype* dtype,
                             const int64_t* shape, size_t rank, aotc_tensor** tensor);
aotc_code aotc_vulkan_texture(const aotc_device* device, VkImage image, VkFormat format, VkImageUsageFlags usage,
                              const int64_t* shape, size_t rank, aotc_texture** texture);
aotc_code aotc_vulkan_acquire(const aotc_texture* image, VkImageLayout layout_before);
aotc_code aotc_vulkan_release(const aotc_texture* image, VkImageLayout layout_after);

/* One handle serves a frame slot for good, so that a steady frame allocates nothing. Stages of 0 mean all. */
aotc_code aotc_recording_create(aotc_recording** recording);
aotc_code aotc_recording_begin(aotc_recording* recording, const aotc_device* device, VkCommandBuffer commands,
                               VkPipelineStageFlags before, VkPipelineStageFlags after);
aotc_code aotc_recording_end(aotc_recording* recording);
aotc_code aotc_recording_finish(aotc_recording* recording); /* after the app's fence, and before the next begin */
void aotc_recording_drop(aotc_recording* recording);

#ifdef __cplusplus
}
#endif
#endif
