// What a physical device can do, as aotc's Features.
#pragma once

#include "aotc/vulkan.hpp"
#include "api.hpp"

namespace aotc::vulkan {

inline constexpr Features kSubgroupFeatures = 0xff * feature::subgroupBasic;  // properties, which need no enabling

Result<Features> supported_features(const Api& vk, VkPhysicalDevice physical);
VkPhysicalDeviceSubgroupProperties subgroup_properties(const Api& vk, VkPhysicalDevice physical);

}  // namespace aotc::vulkan
