// An app's own Vulkan objects, for C.
#include "aotc/vulkan.h"

#include "aotc/vulkan.hpp"
#include "handles.hpp"

using namespace aotc;
using namespace aotc::c;

struct aotc_enabler {
  vulkan::Enabler value;
};

struct aotc_recording {
  vulkan::Recording value;
  bool is_held = false;
};

aotc_code aotc_vulkan_enable(uint32_t features, VkDeviceCreateInfo* info, aotc_enabler** enabler) {
  if (enabler) *enabler = nullptr;
  if (!info || !enabler) return report(null("create info or place for the result"));
  *enabler = new aotc_enabler{vulkan::Enabler(features)};
  (*enabler)->value.add_to(*info);
  return AOTC_OK;
}

void aotc_enabler_drop(aotc_enabler* enabler) { delete enabler; }
uint32_t aotc_vulkan_enabled_by(const VkDeviceCreateInfo* info) { return info ? vulkan::enabled_by(*info) : 0; }

aotc_code aotc_vulkan_supported_by(VkInstance instance, VkPhysicalDevice physical, PFN_vkGetInstanceProcAddr loader,
                                   uint32_t* features) {
  return give_value(features, vulkan::supported_by(instance, physical, loader));
}

aotc_code aotc_vulkan_adopt(const aotc_app_device* app, const aotc_options* given, aotc_device** device) {
  return give(device, [&]() -> Result<Device> {
    if (!app) return null("app's device");
    AOTC_ASSIGN(options, to_options(given));
    return vulkan::adopt({app->instance, app->physical, app->device, app->queue, app->queue_family, app->enabled,
                          app->loader, app->lock_queue, app->user},
                         options);
  });
}

aotc_code aotc_vulkan_tensor(const aotc_device* device, VkBuffer buffer, VkDeviceSize buffer_size,
                             VkBufferUsageFlags usage, VkDeviceSize offset, const aotc_dtype* dtype,
                             const int64_t* shape, size_t rank, aotc_tensor** tensor) {
  return give(tensor, dtype, shape, rank, [&](const DType& type, Dims dims) {
    return vulkan::wrap(value_of(device), {buffer, buffer_size, usage}, type, dims, offset);
  });
}

aotc_code aotc_vulkan_texture(const aotc_device* device, VkImage image, VkFormat format, VkImageUsageFlags usage,
                              const int64_t* shape, size_t rank, aotc_texture** texture) {
  return give(texture, shape, rank,
              [&](Dims dims) { return vulkan::wrap(value_of(device), {image, format, usage}, dims); });
}

aotc_code aotc_vulkan_acquire(const aotc_texture* image, VkImageLayout before) {
  return report(vulkan::acquire(value_of(image), before));
}
aotc_code aotc_vulkan_release(const aotc_texture* image, VkImageLayout after) {
  return report(vulkan::release(value_of(image), after));
}

aotc_code aotc_recording_create(aotc_recording** recording) {
  return give(recording, [] { return Result<vulkan::Recording>(vulkan::Recording()); });
}

aotc_code aotc_recording_begin(aotc_recording* recording, const aotc_device* device, VkCommandBuffer commands,
                               VkPipelineStageFlags before, VkPipelineStageFlags after) {
  if (!recording) return report(null("recording"));
  if (recording->is_held) return report({Code::invalid_argument, "begin: the last recording has not been finished"});
  const vulkan::Stages all;
  auto begun = vulkan::record(value_of(device), commands, {before ? before : all.before, after ? after : all.after});
  recording->is_held = begun.ok();
  recording->value = std::move(*begun);
  return report(begun.status());
}

aotc_code aotc_recording_end(aotc_recording* recording) {
  return report(recording ? recording->value.end() : null("recording"));
}

aotc_code aotc_recording_finish(aotc_recording* recording) {
  if (!recording) return report(null("recording"));
  recording->is_held = false;
  return report(recording->value.finish());
}

void aotc_recording_drop(aotc_recording* recording) { delete recording; }
