// Launches whose size along x is a tensor. The kernel guards itself with that count, so launching the most
// that it allows is right. On Vulkan, a small kernel first works out how many groups are needed.
#pragma once

#include "aotc/module.hpp"
#include "device_state.hpp"

namespace aotc::detail {

// The argument that holds the count, or -1.
inline int count_argument(const tables::Variant& variant) {
  if (variant.sizes.empty() || variant.sizes[0].terms[0].op != tables::Op::count) return -1;
  return variant.sizes[0].terms[0].argument;
}

struct DeviceCount {
  const View* tensor = nullptr;  // null where the most is launched
  uint32_t per_group = 1;
};

DeviceCount device_count(const DeviceState& device, const tables::Variant& variant, Arguments arguments);
Status prepare_sizing(DeviceState& device, const tables::Variant& variant);
// Makes the dispatch, which starts at that group along x, take its size from `group_counts`.
Status size_on_device(DeviceState& device, const DeviceCount& count, int64_t first_group, const View& group_counts,
                      Dispatch& dispatch);

}  // namespace aotc::detail
