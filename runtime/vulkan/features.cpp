#include "features.hpp"

#include <algorithm>
#include <cstring>

namespace aotc::vulkan {
namespace {

// A flag in a struct that can be chained to VkDeviceCreateInfo.
struct Flag {
  VkStructureType type;
  size_t offset;
};

struct FeatureFlag {
  Features bit;
  Flag own;
  Flag merged;  // in the struct of a whole Vulkan version, which must not be chained beside the first
  const char* extension;
};

#define AOTC_TYPE(name) VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_##name
#define AOTC_CORE(name)                                                         \
  {feature::name,                                                               \
   {AOTC_TYPE(FEATURES_2), offsetof(VkPhysicalDeviceFeatures2, features.name)}, \
   {AOTC_TYPE(FEATURES_2), offsetof(VkPhysicalDeviceFeatures2, features.name)}, \
   nullptr}
#define AOTC_LATER(name, type, Struct, minor, extension)                                               \
  {feature::name,                                                                                      \
   {AOTC_TYPE(type##_FEATURES), offsetof(VkPhysicalDevice##Struct##Features, name)},                   \
   {AOTC_TYPE(VULKAN_1_##minor##_FEATURES), offsetof(VkPhysicalDeviceVulkan1##minor##Features, name)}, \
   extension}
constexpr FeatureFlag kFlags[] = {
    AOTC_LATER(storageBuffer16BitAccess, 16BIT_STORAGE, 16BitStorage, 1, nullptr),
    AOTC_LATER(uniformAndStorageBuffer16BitAccess, 16BIT_STORAGE, 16BitStorage, 1, nullptr),
    AOTC_LATER(storageBuffer8BitAccess, 8BIT_STORAGE, 8BitStorage, 2, VK_KHR_8BIT_STORAGE_EXTENSION_NAME),
    AOTC_LATER(uniformAndStorageBuffer8BitAccess, 8BIT_STORAGE, 8BitStorage, 2, VK_KHR_8BIT_STORAGE_EXTENSION_NAME),
    AOTC_LATER(shaderFloat16, SHADER_FLOAT16_INT8, ShaderFloat16Int8, 2, VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME),
    AOTC_LATER(shaderInt8, SHADER_FLOAT16_INT8, ShaderFloat16Int8, 2, VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME),
    AOTC_LATER(shaderSubgroupExtendedTypes, SHADER_SUBGROUP_EXTENDED_TYPES, ShaderSubgroupExtendedTypes, 2,
               VK_KHR_SHADER_SUBGROUP_EXTENDED_TYPES_EXTENSION_NAME),
    AOTC_LATER(scalarBlockLayout, SCALAR_BLOCK_LAYOUT, ScalarBlockLayout, 2, VK_EXT_SCALAR_BLOCK_LAYOUT_EXTENSION_NAME),
    // These come last, so that their struct heads a chain of aotc's own.
    AOTC_CORE(robustBufferAccess),
    AOTC_CORE(shaderFloat64),
    AOTC_CORE(shaderInt16),
    AOTC_CORE(shaderInt64),
    AOTC_CORE(shaderStorageImageExtendedFormats),
    AOTC_CORE(shaderImageGatherExtended),
};
#undef AOTC_LATER
#undef AOTC_CORE

// The links of a chain are of many types, so their heads are copied and not cast.
VkBaseOutStructure head_of(const void* link) {
  VkBaseOutStructure head;
  std::memcpy(&head, link, sizeof head);
  return head;
}

void* find_link(const void* link, VkStructureType type) {
  while (link && head_of(link).sType != type) link = head_of(link).pNext;
  return const_cast<void*>(link);
}

VkBool32* find_flag(const void* chain, Flag flag) {
  char* link = static_cast<char*>(find_link(chain, flag.type));
  return link ? reinterpret_cast<VkBool32*>(link + flag.offset) : nullptr;
}

}  // namespace

void Enabler::add_to(VkDeviceCreateInfo& info) {
  std::vector<const char*> extensions(info.ppEnabledExtensionNames,
                                      info.ppEnabledExtensionNames + info.enabledExtensionCount);
  auto chain = [&](auto& link, VkStructureType type, VkStructureType wanted) {
    if (type != wanted || find_link(info.pNext, type)) return;
    link.sType = type;
    link.pNext = const_cast<void*>(info.pNext);
    info.pNext = &link;
  };
  if (info.pEnabledFeatures) core_.features = *info.pEnabledFeatures;
  info.pEnabledFeatures = nullptr;
  for (const FeatureFlag& flag : kFlags) {
    if (flag.own.type == AOTC_TYPE(FEATURES_2)) chain(core_, flag.own.type, flag.own.type);
    if (!(features_ & flag.bit)) continue;
    if (VkBool32* merged = find_flag(info.pNext, flag.merged)) {
      *merged = VK_TRUE;
      continue;
    }
    chain(pairs_, AOTC_TYPE(16BIT_STORAGE_FEATURES), flag.own.type);
    chain(bytes_, AOTC_TYPE(8BIT_STORAGE_FEATURES), flag.own.type);
    chain(narrow_, AOTC_TYPE(SHADER_FLOAT16_INT8_FEATURES), flag.own.type);
    chain(wave_types_, AOTC_TYPE(SHADER_SUBGROUP_EXTENDED_TYPES_FEATURES), flag.own.type);
    chain(scalar_layout_, AOTC_TYPE(SCALAR_BLOCK_LAYOUT_FEATURES), flag.own.type);
    *find_flag(info.pNext, flag.own) = VK_TRUE;
    auto is_it = [&](const char* name) { return std::strcmp(name, flag.extension) == 0; };
    if (flag.extension && std::none_of(extensions.begin(), extensions.end(), is_it))
      extensions.push_back(flag.extension);
  }
  extensions_ = std::move(extensions);
  info.enabledExtensionCount = uint32_t(extensions_.size());
  info.ppEnabledExtensionNames = extensions_.data();
}

Features enabled_by(const VkDeviceCreateInfo& info) {
  auto core = make<VkPhysicalDeviceFeatures2>(AOTC_TYPE(FEATURES_2));
  core.pNext = const_cast<void*>(info.pNext);
  if (info.pEnabledFeatures) core.features = *info.pEnabledFeatures;
  Features enabled = feature::none;
  for (const FeatureFlag& flag : kFlags)
    for (Flag place : {flag.own, flag.merged})
      if (const VkBool32* value = find_flag(info.pEnabledFeatures ? &core : info.pNext, place); value && *value)
        enabled |= flag.bit;
  return enabled;
}

Result<Features> supported_features(const Api& vk, VkPhysicalDevice physical) {
  uint32_t count = 0;
  AOTC_VK(vkEnumerateDeviceExtensionProperties, physical, nullptr, &count, nullptr);
  std::vector<VkExtensionProperties> offered(count);
  AOTC_VK(vkEnumerateDeviceExtensionProperties, physical, nullptr, &count, offered.data());
  Features known = feature::none;
  for (const FeatureFlag& flag : kFlags) {
    auto is_it = [&](const VkExtensionProperties& each) {
      return std::strcmp(each.extensionName, flag.extension) == 0;
    };
    if (!flag.extension || std::any_of(offered.begin(), offered.end(), is_it)) known |= flag.bit;
  }

  // The driver overwrites the flags of a chain that asks for all that it may know of.
  Enabler all(known);
  VkDeviceCreateInfo asked{};
  all.add_to(asked);
  vk.vkGetPhysicalDeviceFeatures2(physical, static_cast<VkPhysicalDeviceFeatures2*>(const_cast<void*>(asked.pNext)));

  const Features waves = subgroup_properties(vk, physical).supportedOperations * feature::subgroupBasic;
  return enabled_by(asked) | (waves & kSubgroupFeatures);
}

VkPhysicalDeviceSubgroupProperties subgroup_properties(const Api& vk, VkPhysicalDevice physical) {
  auto subgroup = make<VkPhysicalDeviceSubgroupProperties>(AOTC_TYPE(SUBGROUP_PROPERTIES));
  auto properties = make<VkPhysicalDeviceProperties2>(AOTC_TYPE(PROPERTIES_2));
  properties.pNext = &subgroup;
  vk.vkGetPhysicalDeviceProperties2(physical, &properties);
  return subgroup;
}
#undef AOTC_TYPE

Result<Features> supported_by(VkInstance instance, VkPhysicalDevice physical, PFN_vkGetInstanceProcAddr loader) {
  if (!instance || !physical) return empty_handle("instance or physical device");
  Api vk;
  AOTC_TRY(vk.open_library(loader));
  AOTC_TRY(vk.load(instance));
  return supported_features(vk, physical);
}

}  // namespace aotc::vulkan
