// What a kernel needs of a device, and what a device offers.
#pragma once

#include <cstdint>
#include <iterator>

#include "aotc/format.hpp"

namespace aotc {

// Optional abilities, under Vulkan's names. A set of them is a bit mask.
using Features = uint32_t;

namespace feature {
enum : Features {
  none = 0,
  shaderFloat16 = 1u << 0,
  shaderFloat64 = 1u << 1,
  shaderInt8 = 1u << 2,
  shaderInt16 = 1u << 3,
  shaderInt64 = 1u << 4,
  shaderStorageImageExtendedFormats = 1u << 5,
  shaderImageGatherExtended = 1u << 6,
  shaderSubgroupExtendedTypes = 1u << 7,
  // These eight are in the order of VkSubgroupFeatureFlagBits.
  subgroupBasic = 1u << 8,
  subgroupVote = 1u << 9,
  subgroupArithmetic = 1u << 10,
  subgroupBallot = 1u << 11,
  subgroupShuffle = 1u << 12,
  subgroupShuffleRelative = 1u << 13,
  subgroupClustered = 1u << 14,
  subgroupQuad = 1u << 15,
  storageBuffer16BitAccess = 1u << 16,
  uniformAndStorageBuffer16BitAccess = 1u << 17,
  storageBuffer8BitAccess = 1u << 18,
  uniformAndStorageBuffer8BitAccess = 1u << 19,
  robustBufferAccess = 1u << 20,  // always on in a device that aotc opens
  scalarBlockLayout = 1u << 21,
  all = (1u << 22) - 1,
};

// By bit number.
inline constexpr const char* names[] = {"shaderFloat16",
                                        "shaderFloat64",
                                        "shaderInt8",
                                        "shaderInt16",
                                        "shaderInt64",
                                        "shaderStorageImageExtendedFormats",
                                        "shaderImageGatherExtended",
                                        "shaderSubgroupExtendedTypes",
                                        "subgroupBasic",
                                        "subgroupVote",
                                        "subgroupArithmetic",
                                        "subgroupBallot",
                                        "subgroupShuffle",
                                        "subgroupShuffleRelative",
                                        "subgroupClustered",
                                        "subgroupQuad",
                                        "storageBuffer16BitAccess",
                                        "uniformAndStorageBuffer16BitAccess",
                                        "storageBuffer8BitAccess",
                                        "uniformAndStorageBuffer8BitAccess",
                                        "robustBufferAccess",
                                        "scalarBlockLayout"};
static_assert(all + 1 == 1u << std::size(names));
}  // namespace feature

// As an option, a limit left alone is the device's own.
struct Limits {
  static constexpr int64_t kUnlimited = INT64_MAX;

  int64_t groups_per_axis = kUnlimited;
  int64_t threads_per_group = kUnlimited;
  int64_t workgroup_x = kUnlimited, workgroup_y = kUnlimited, workgroup_z = kUnlimited;
  int64_t shared_memory = kUnlimited;  // bytes
  int64_t buffer_range = kUnlimited;   // bytes that one view may span in a launch
  int64_t storage_buffers = kUnlimited;
  int64_t storage_images = kUnlimited;
  int64_t sampled_images = kUnlimited;
  int64_t samplers = kUnlimited;
  int64_t uniform_buffers = kUnlimited;
  int64_t resources = kUnlimited;                                                     // buffers and images together
  int64_t uniform_range = kUnlimited, push_constants = kUnlimited;                    // bytes
  int64_t texture_1d = kUnlimited, texture_2d = kUnlimited, texture_3d = kUnlimited;  // texels a side
  int64_t offset_alignment = 4;  // bytes; the one limit where more is stricter
};

struct LimitName {
  const char* name;
  int64_t Limits::* member;
};
inline constexpr LimitName kLimitNames[] = {
    {"groups_per_axis", &Limits::groups_per_axis},
    {"threads_per_group", &Limits::threads_per_group},
    {"workgroup_x", &Limits::workgroup_x},
    {"workgroup_y", &Limits::workgroup_y},
    {"workgroup_z", &Limits::workgroup_z},
    {"shared_memory", &Limits::shared_memory},
    {"buffer_range", &Limits::buffer_range},
    {"storage_buffers", &Limits::storage_buffers},
    {"storage_images", &Limits::storage_images},
    {"sampled_images", &Limits::sampled_images},
    {"samplers", &Limits::samplers},
    {"uniform_buffers", &Limits::uniform_buffers},
    {"resources", &Limits::resources},
    {"uniform_range", &Limits::uniform_range},
    {"push_constants", &Limits::push_constants},
    {"texture_1d", &Limits::texture_1d},
    {"texture_2d", &Limits::texture_2d},
    {"texture_3d", &Limits::texture_3d},
    {"offset_alignment", &Limits::offset_alignment},
};

// A set of formats, with one bit for each.
using FormatSet = uint64_t;
constexpr FormatSet format_set(std::initializer_list<Format> formats) {
  FormatSet set = 0;
  for (Format format : formats) set |= FormatSet(1) << int(format);
  return set;
}

// What the oldest device that a program must run on is sure to offer. The default one withholds nothing.
struct Profile {
  const char* name = nullptr;
  Features features = feature::all;
  Limits limits;
  FormatSet writable_formats = ~FormatSet(0), linear_formats = ~FormatSet(0);
};

}  // namespace aotc
