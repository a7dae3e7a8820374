#include "context.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "features.hpp"

namespace aotc::vulkan {
namespace {

int preference(VkPhysicalDeviceType type) {
  switch (type) {
    case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU: return 4;
    case VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU: return 3;
    case VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU: return 2;
    default: return 1;
  }
}

Limits limits_of(const VkPhysicalDeviceLimits& device) {
  Limits limits;
  limits.groups_per_axis = *std::min_element(device.maxComputeWorkGroupCount, device.maxComputeWorkGroupCount + 3);
  limits.threads_per_group = device.maxComputeWorkGroupInvocations;
  limits.workgroup_x = device.maxComputeWorkGroupSize[0];
  limits.workgroup_y = device.maxComputeWorkGroupSize[1];
  limits.workgroup_z = device.maxComputeWorkGroupSize[2];
  limits.shared_memory = device.maxComputeSharedMemorySize;
  limits.buffer_range = device.maxStorageBufferRange;
  limits.storage_buffers = std::min(device.maxPerStageDescriptorStorageBuffers, device.maxDescriptorSetStorageBuffers);
  limits.storage_images = std::min(device.maxPerStageDescriptorStorageImages, device.maxDescriptorSetStorageImages);
  limits.sampled_images = std::min(device.maxPerStageDescriptorSampledImages, device.maxDescriptorSetSampledImages);
  limits.samplers = std::min(device.maxPerStageDescriptorSamplers, device.maxDescriptorSetSamplers);
  limits.uniform_buffers =
      std::min(device.maxPerStageDescriptorUniformBuffers, device.maxDescriptorSetUniformBuffersDynamic);
  limits.resources = device.maxPerStageResources;
  limits.uniform_range = device.maxUniformBufferRange;
  limits.push_constants = device.maxPushConstantsSize;
  limits.texture_1d = device.maxImageDimension1D;
  limits.texture_2d = device.maxImageDimension2D;
  limits.texture_3d = device.maxImageDimension3D;
  limits.offset_alignment = std::max<int64_t>(int64_t(device.minStorageBufferOffsetAlignment), 4);
  return limits;
}

}  // namespace

VkFormat to_vulkan(Format format) {
#define AOTC_ROW(bits, type) \
  VK_FORMAT_R##bits##_##type, VK_FORMAT_R##bits##G##bits##_##type, VK_FORMAT_R##bits##G##bits##B##bits##A##bits##_##type
  static constexpr VkFormat formats[] = {
      AOTC_ROW(8, UNORM), AOTC_ROW(8, SNORM), AOTC_ROW(16, SFLOAT), AOTC_ROW(32, SFLOAT), AOTC_ROW(8, SINT),
      AOTC_ROW(16, SINT), AOTC_ROW(32, SINT), AOTC_ROW(8, UINT),    AOTC_ROW(16, UINT),   AOTC_ROW(32, UINT)};
#undef AOTC_ROW
  return formats[size_t(format)];
}

Context::~Context() {
  if (is_adopted) return;
  if (device) vk.vkDestroyDevice(device, nullptr);
  if (instance) vk.vkDestroyInstance(instance, nullptr);
}

Status Context::open(const DeviceOptions& options, const AppDevice* app, DeviceInfo& info) {
  if ((is_adopted = app)) static_cast<AppDevice&>(*this) = *app;
  AOTC_TRY(vk.open_library(loader));
  has_labels = options.labels;
  if (!app) AOTC_TRY(create_instance());
  AOTC_TRY(vk.load(instance));
  if (!app) AOTC_TRY(choose_device(options.index));
  vk.vkGetPhysicalDeviceProperties(physical, &properties);
  const auto families = families_of(physical);
  if (properties.apiVersion < VK_API_VERSION_1_1 || queue_family >= families.size() ||
      !(families[queue_family].queueFlags & VK_QUEUE_COMPUTE_BIT))
    return fail(Code::no_device,
                {"queue family ", queue_family, " of ", properties.deviceName, " does not run Vulkan 1.1 compute"});

  AOTC_ASSIGN(supported, supported_features(vk, physical));
  info.features =
      options.features & options.profile.features & (app ? app->enabled | (supported & kSubgroupFeatures) : supported);
  if (!app) info.features |= supported & feature::robustBufferAccess;
  if (!app) AOTC_TRY(create_device(info.features));
  vk.load(device);
  if (!app) vk.vkGetDeviceQueue(device, queue_family, 0, &queue);

  info.name = properties.deviceName;
  if (options.profile.name) info.name += join({" held to ", options.profile.name});
  info.limits = limits_of(properties.limits);
  info.wave_size = int(subgroup_properties(vk, physical).subgroupSize);
  // The name shows lavapipe also where a virtual machine's driver stands in front of it.
  info.may_cap_loops = may_cap_loops = std::strstr(properties.deviceName, "llvmpipe") != nullptr;
  info.has_labels = has_labels &= vk.vkCmdBeginDebugUtilsLabelEXT != nullptr;
  timestamp_bits = families[queue_family].timestampValidBits;
  info.has_timestamps = timestamp_bits != 0;
  shares_host_memory = properties.deviceType != VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU && !options.staging;
  vk.vkGetPhysicalDeviceMemoryProperties(physical, &memory);
  for (size_t index = 0; index < std::size(formats); ++index) {
    VkFormatProperties format;
    vk.vkGetPhysicalDeviceFormatProperties(physical, to_vulkan(Format(index)), &format);
    auto has = [&](VkFormatFeatureFlags bit) { return (format.optimalTilingFeatures & bit) != 0; };
    formats[index] = {has(VK_FORMAT_FEATURE_SAMPLED_IMAGE_BIT), has(VK_FORMAT_FEATURE_SAMPLED_IMAGE_FILTER_LINEAR_BIT),
                      has(VK_FORMAT_FEATURE_STORAGE_IMAGE_BIT)};
    formats[index].linear &= (options.profile.linear_formats & format_set({Format(index)})) != 0;
    formats[index].writable &= (options.profile.writable_formats & format_set({Format(index)})) != 0;
  }
  return {};
}

Status Context::create_instance() {
  auto application = make<VkApplicationInfo>(VK_STRUCTURE_TYPE_APPLICATION_INFO);
  application.pEngineName = "aotc";
  application.apiVersion = VK_API_VERSION_1_1;
  const char* const labels = VK_EXT_DEBUG_UTILS_EXTENSION_NAME;
  auto create = make<VkInstanceCreateInfo>(VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO);
  create.pApplicationInfo = &application;
  create.enabledExtensionCount = has_labels;
  create.ppEnabledExtensionNames = &labels;
  VkInstance made;
  const VkResult result = vk.vkCreateInstance(&create, nullptr, &made);
  // On Android the extension is there only under a tool, and without one nothing would show the labels.
  if (result == VK_ERROR_EXTENSION_NOT_PRESENT && std::exchange(has_labels, false)) return create_instance();
  if (result < 0) return failure(result, "vkCreateInstance");
  instance = made;
  return {};
}

std::vector<VkQueueFamilyProperties> Context::families_of(VkPhysicalDevice candidate) const {
  uint32_t count = 0;
  vk.vkGetPhysicalDeviceQueueFamilyProperties(candidate, &count, nullptr);
  std::vector<VkQueueFamilyProperties> families(count);
  vk.vkGetPhysicalDeviceQueueFamilyProperties(candidate, &count, families.data());
  return families;
}

Status Context::choose_device(int index) {
  uint32_t count = 0;
  const VkResult listed = vk.vkEnumeratePhysicalDevices(instance, &count, nullptr);
  if (listed == VK_ERROR_INITIALIZATION_FAILED)
    count = 0;  // the loader's way to say that no driver has a device
  else if (listed < 0)
    return failure(listed, "vkEnumeratePhysicalDevices");
  std::vector<VkPhysicalDevice> devices(count);
  if (count) AOTC_VK(vkEnumeratePhysicalDevices, instance, &count, devices.data());

  int best = 0;
  for (uint32_t i = 0; i < count; ++i) {
    vk.vkGetPhysicalDeviceProperties(devices[i], &properties);
    if ((index >= 0 && uint32_t(index) != i) || properties.apiVersion < VK_API_VERSION_1_1) continue;
    const auto families = families_of(devices[i]);
    const auto compute = std::find_if(families.begin(), families.end(), [](const VkQueueFamilyProperties& family) {
      return family.queueFlags & VK_QUEUE_COMPUTE_BIT;
    });
    if (compute == families.end() || preference(properties.deviceType) <= best) continue;
    best = preference(properties.deviceType);
    physical = devices[i];
    queue_family = uint32_t(compute - families.begin());
  }
  if (physical) return {};
  if (index >= 0 && uint32_t(index) < count)
    return fail(Code::unsupported, {"the device at index ", index, " does not run Vulkan 1.1 compute"});
  return fail(Code::no_device, {"the driver has ", count, " devices, and none",
                                index >= 0 ? join({" at index ", index}) : "", " runs Vulkan 1.1 compute"});
}

Status Context::create_device(Features features) {
  const float priority = 1;
  auto queue_info = make<VkDeviceQueueCreateInfo>(VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO);
  queue_info.queueFamilyIndex = queue_family;
  queue_info.queueCount = 1;
  queue_info.pQueuePriorities = &priority;
  auto create = make<VkDeviceCreateInfo>(VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO);
  create.queueCreateInfoCount = 1;
  create.pQueueCreateInfos = &queue_info;
  Enabler enabler(features);
  enabler.add_to(create);
  AOTC_VK_MAKE(device, vkCreateDevice, physical, &create, nullptr);
  return {};
}

}  // namespace aotc::vulkan
