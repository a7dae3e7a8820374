// The built-in profiles. `make generated` writes this from the Python module aotc_runtime._profiles.
// clang-format off
#pragma once

#include <string_view>

#include "aotc/requirements.hpp"

namespace aotc::profiles {

inline constexpr Profile vulkan_1_1 = [] {
  Profile made;
  made.name = "vulkan-1.1";
  made.features = feature::robustBufferAccess | feature::subgroupBasic;
  made.limits.groups_per_axis = 65535;
  made.limits.threads_per_group = 128;
  made.limits.workgroup_x = 128;
  made.limits.workgroup_y = 128;
  made.limits.workgroup_z = 64;
  made.limits.shared_memory = 16384;
  made.limits.buffer_range = 134217728;
  made.limits.storage_buffers = 4;
  made.limits.storage_images = 4;
  made.limits.sampled_images = 16;
  made.limits.samplers = 16;
  made.limits.uniform_buffers = 8;
  made.limits.resources = 44;
  made.limits.uniform_range = 16384;
  made.limits.push_constants = 128;
  made.limits.texture_1d = 4096;
  made.limits.texture_2d = 4096;
  made.limits.texture_3d = 256;
  made.limits.offset_alignment = 256;
  made.writable_formats = format_set({Format::r32f, Format::r32i, Format::r32ui, Format::rg32f, Format::rg32i, Format::rg32ui, Format::rgba16f, Format::rgba16i, Format::rgba16ui, Format::rgba32f, Format::rgba32i, Format::rgba32ui, Format::rgba8, Format::rgba8_snorm, Format::rgba8i, Format::rgba8ui});
  made.linear_formats = format_set({Format::r16f, Format::r8, Format::r8_snorm, Format::rg16f, Format::rg8, Format::rg8_snorm, Format::rgba16f, Format::rgba8, Format::rgba8_snorm});
  return made;
}();

inline constexpr Profile android_2022 = [] {
  Profile made;
  made.name = "android-2022";
  made.features = feature::robustBufferAccess | feature::shaderInt16 | feature::subgroupBasic;
  made.limits.groups_per_axis = 65535;
  made.limits.threads_per_group = 128;
  made.limits.workgroup_x = 128;
  made.limits.workgroup_y = 128;
  made.limits.workgroup_z = 64;
  made.limits.shared_memory = 16384;
  made.limits.buffer_range = 134217728;
  made.limits.storage_buffers = 4;
  made.limits.storage_images = 4;
  made.limits.sampled_images = 16;
  made.limits.samplers = 16;
  made.limits.uniform_buffers = 8;
  made.limits.resources = 44;
  made.limits.uniform_range = 16384;
  made.limits.push_constants = 128;
  made.limits.texture_1d = 4096;
  made.limits.texture_2d = 4096;
  made.limits.texture_3d = 512;
  made.limits.offset_alignment = 256;
  made.writable_formats = format_set({Format::r32f, Format::r32i, Format::r32ui, Format::rg32f, Format::rg32i, Format::rg32ui, Format::rgba16f, Format::rgba16i, Format::rgba16ui, Format::rgba32f, Format::rgba32i, Format::rgba32ui, Format::rgba8, Format::rgba8_snorm, Format::rgba8i, Format::rgba8ui});
  made.linear_formats = format_set({Format::r16f, Format::r8, Format::r8_snorm, Format::rg16f, Format::rg8, Format::rg8_snorm, Format::rgba16f, Format::rgba8, Format::rgba8_snorm});
  return made;
}();

inline constexpr Profile android_2025 = [] {
  Profile made;
  made.name = "android-2025";
  made.features = feature::robustBufferAccess | feature::shaderInt16 | feature::shaderStorageImageExtendedFormats | feature::subgroupBasic;
  made.limits.groups_per_axis = 65535;
  made.limits.threads_per_group = 256;
  made.limits.workgroup_x = 256;
  made.limits.workgroup_y = 256;
  made.limits.workgroup_z = 64;
  made.limits.shared_memory = 16384;
  made.limits.buffer_range = 134217728;
  made.limits.storage_buffers = 35;
  made.limits.storage_images = 8;
  made.limits.sampled_images = 48;
  made.limits.samplers = 32;
  made.limits.uniform_buffers = 8;
  made.limits.resources = 224;
  made.limits.uniform_range = 65536;
  made.limits.push_constants = 128;
  made.limits.texture_1d = 4096;
  made.limits.texture_2d = 4096;
  made.limits.texture_3d = 2048;
  made.limits.offset_alignment = 256;
  made.writable_formats = format_set({Format::r16f, Format::r16i, Format::r16ui, Format::r32f, Format::r32i, Format::r32ui, Format::r8, Format::r8_snorm, Format::r8i, Format::r8ui, Format::rg16f, Format::rg16i, Format::rg16ui, Format::rg32f, Format::rg32i, Format::rg32ui, Format::rg8, Format::rg8_snorm, Format::rg8i, Format::rg8ui, Format::rgba16f, Format::rgba16i, Format::rgba16ui, Format::rgba32f, Format::rgba32i, Format::rgba32ui, Format::rgba8, Format::rgba8_snorm, Format::rgba8i, Format::rgba8ui});
  made.linear_formats = format_set({Format::r16f, Format::r8, Format::r8_snorm, Format::rg16f, Format::rg8, Format::rg8_snorm, Format::rgba16f, Format::rgba8, Format::rgba8_snorm});
  return made;
}();

// Null for a name that is not built in.
constexpr const Profile* find(std::string_view name) {
  for (const Profile* each : {&vulkan_1_1, &android_2022, &android_2025})
    if (name == each->name) return each;
  return nullptr;
}

}  // namespace aotc::profiles
