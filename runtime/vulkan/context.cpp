#include "context.hpp"

#include <algorithm>
#include <cstring>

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
  if (device) vk.vkDestroyDevice(device, nullptr);
  if (instance) vk.vkDestroyInstance(instance, nullptr);
}

Status Context::open(const DeviceOptions& options, DeviceInfo& info) {
  AOTC_TRY(vk.open_library());
  auto application = make<VkApplicationInfo>(VK_STRUCTURE_TYPE_APPLICATION_INFO);
  application.pEngineName = "aotc";
  application.apiVersion = VK_API_VERSION_1_1;
  auto create = make<VkInstanceCreateInfo>(VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO);
  create.pApplicationInfo = &application;
  AOTC_VK(vkCreateInstance, &create, nullptr, &instance);
  vk.load(instance);

  AOTC_TRY(choose_device(options.index));
  AOTC_TRY(create_device(options.features, info));
  if (options.profile.name) info.name += join({" held to ", options.profile.name});
  shares_host_memory &= !options.staging;
  vk.vkGetPhysicalDeviceMemoryProperties(physical, &memory);
  for (size_t index = 0; index < std::size(formats); ++index) {
    VkFormatProperties properties;
    vk.vkGetPhysicalDeviceFormatProperties(physical, to_vulkan(Format(index)), &properties);
    auto has = [&](VkFormatFeatureFlags bit) { return (properties.optimalTilingFeatures & bit) != 0; };
    formats[index] = {has(VK_FORMAT_FEATURE_SAMPLED_IMAGE_BIT), has(VK_FORMAT_FEATURE_SAMPLED_IMAGE_FILTER_LINEAR_BIT),
                      has(VK_FORMAT_FEATURE_STORAGE_IMAGE_BIT)};
    formats[index].linear &= (options.profile.linear_formats & format_set({Format(index)})) != 0;
    formats[index].writable &= (options.profile.writable_formats & format_set({Format(index)})) != 0;
  }
  return {};
}

Status Context::choose_device(int index) {
  uint32_t count = 0;
  if (vk.vkEnumeratePhysicalDevices(instance, &count, nullptr) < 0) count = 0;
  std::vector<VkPhysicalDevice> devices(count);
  if (count) AOTC_VK(vkEnumeratePhysicalDevices, instance, &count, devices.data());

  int best = 0;
  for (uint32_t i = 0; i < count; ++i) {
    VkPhysicalDeviceProperties properties;
    vk.vkGetPhysicalDeviceProperties(devices[i], &properties);
    if ((index >= 0 && uint32_t(index) != i) || properties.apiVersion < VK_API_VERSION_1_1) continue;
    uint32_t family_count = 0;
    vk.vkGetPhysicalDeviceQueueFamilyProperties(devices[i], &family_count, nullptr);
    std::vector<VkQueueFamilyProperties> families(family_count);
    vk.vkGetPhysicalDeviceQueueFamilyProperties(devices[i], &family_count, families.data());
    const auto compute = std::find_if(families.begin(), families.end(), [](const VkQueueFamilyProperties& family) {
      return family.queueFlags & VK_QUEUE_COMPUTE_BIT;
    });
    if (compute == families.end() || preference(properties.deviceType) <= best) continue;
    best = preference(properties.deviceType);
    physical = devices[i];
    queue_family = uint32_t(compute - families.begin());
    shares_host_memory = properties.deviceType != VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  }
  if (physical) return {};
  return fail(Code::no_device, {"the driver has ", count, " devices, and none",
                                index >= 0 ? join({" at index ", index}) : "", " runs Vulkan 1.1 compute"});
}

Status Context::create_device(Features wanted, DeviceInfo& info) {
  uint32_t count = 0;
  AOTC_VK(vkEnumerateDeviceExtensionProperties, physical, nullptr, &count, nullptr);
  std::vector<VkExtensionProperties> offered(count);
  AOTC_VK(vkEnumerateDeviceExtensionProperties, physical, nullptr, &count, offered.data());

  auto features = make<VkPhysicalDeviceFeatures2>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2);
  auto narrow =
      make<VkPhysicalDeviceShaderFloat16Int8Features>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES);
  auto wave_types = make<VkPhysicalDeviceShaderSubgroupExtendedTypesFeatures>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SUBGROUP_EXTENDED_TYPES_FEATURES);
  auto pairs = make<VkPhysicalDevice16BitStorageFeatures>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES);
  auto bytes = make<VkPhysicalDevice8BitStorageFeatures>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_8BIT_STORAGE_FEATURES);
  features.pNext = &pairs;
  std::vector<const char*> extensions;
  auto extend = [&](Features needed_for, const char* name, auto& extension_features) {
    auto is_named = [name](const VkExtensionProperties& each) { return std::strcmp(each.extensionName, name) == 0; };
    if (!(wanted & needed_for) || std::none_of(offered.begin(), offered.end(), is_named)) return;
    extensions.push_back(name);
    extension_features.pNext = features.pNext;
    features.pNext = &extension_features;
  };
  extend(feature::shaderFloat16 | feature::shaderInt8, VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME, narrow);
  extend(feature::shaderSubgroupExtendedTypes, VK_KHR_SHADER_SUBGROUP_EXTENDED_TYPES_EXTENSION_NAME, wave_types);
  extend(feature::storageBuffer8BitAccess | feature::uniformAndStorageBuffer8BitAccess,
         VK_KHR_8BIT_STORAGE_EXTENSION_NAME, bytes);
  vk.vkGetPhysicalDeviceFeatures2(physical, &features);

  const VkPhysicalDeviceFeatures core = features.features;
  features.features = {};
  auto enable = [&](Features bit, VkBool32 supported) -> VkBool32 {
    if (supported) info.features |= wanted & bit;
    return (info.features & bit) != 0;
  };
#define AOTC_ENABLE(to, from, name) to.name = enable(feature::name, from.name)
  AOTC_ENABLE(features.features, core, shaderFloat64);
  AOTC_ENABLE(features.features, core, shaderInt16);
  AOTC_ENABLE(features.features, core, shaderInt64);
  AOTC_ENABLE(features.features, core, shaderStorageImageExtendedFormats);
  AOTC_ENABLE(features.features, core, shaderImageGatherExtended);
  AOTC_ENABLE(narrow, narrow, shaderFloat16);
  AOTC_ENABLE(narrow, narrow, shaderInt8);
  AOTC_ENABLE(wave_types, wave_types, shaderSubgroupExtendedTypes);
  AOTC_ENABLE(pairs, pairs, storageBuffer16BitAccess);
  AOTC_ENABLE(pairs, pairs, uniformAndStorageBuffer16BitAccess);
  AOTC_ENABLE(bytes, bytes, storageBuffer8BitAccess);
  AOTC_ENABLE(bytes, bytes, uniformAndStorageBuffer8BitAccess);
#undef AOTC_ENABLE
  pairs.storagePushConstant16 = pairs.storageInputOutput16 = bytes.storagePushConstant8 = VK_FALSE;

  auto subgroup = make<VkPhysicalDeviceSubgroupProperties>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES);
  auto properties = make<VkPhysicalDeviceProperties2>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2);
  properties.pNext = &subgroup;
  vk.vkGetPhysicalDeviceProperties2(physical, &properties);
  info.features |= wanted & (subgroup.supportedOperations & 0xff) * feature::subgroupBasic;
  info.name = properties.properties.deviceName;
  info.limits = limits_of(properties.properties.limits);

  const float priority = 1;
  auto queue_info = make<VkDeviceQueueCreateInfo>(VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO);
  queue_info.queueFamilyIndex = queue_family;
  queue_info.queueCount = 1;
  queue_info.pQueuePriorities = &priority;
  auto create = make<VkDeviceCreateInfo>(VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO);
  create.pNext = &features;
  create.queueCreateInfoCount = 1;
  create.pQueueCreateInfos = &queue_info;
  create.enabledExtensionCount = uint32_t(extensions.size());
  create.ppEnabledExtensionNames = extensions.data();
  AOTC_VK(vkCreateDevice, physical, &create, nullptr, &device);
  vk.load(device);
  vk.vkGetDeviceQueue(device, queue_family, 0, &queue);
  return {};
}

}  // namespace aotc::vulkan
