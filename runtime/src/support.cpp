#include "support.hpp"

#include <algorithm>

#include "message.hpp"

namespace aotc::detail {

using tables::Descriptor;
using tables::Target;

Status check_requirements(const DeviceState& device, const tables::Variant& variant) {
  const DeviceInfo& info = device.backend->info();
  const tables::Program& program = variant.programs[int(info.target)];
  if (!program.code && variant.is_one_layout)
    return fail(Code::wrong_type, {"its buffers are laid out for the other target; use the types made for ",
                                   info.target == Target::spirv ? "spirv" : "ptx"});
  if (!program.code)
    return fail(Code::unsupported, {"it was not built for ", info.target == Target::spirv ? "spirv" : "ptx",
                                    "; add that to its `targets:`"});
  AOTC_TRY(device.backend->check_code(program));
  std::string missing;
  for (size_t bit = 0; bit < std::size(feature::names); ++bit)
    if ((program.features & ~info.features) >> bit & 1)
      missing += join({missing.empty() ? "" : ", ", feature::names[bit]});
  if (!missing.empty()) return fail(Code::unsupported, {"it needs ", missing, ", which is not enabled on ", info.name});

  if (program.wave_size && program.wave_size != info.wave_size)
    return fail(Code::unsupported,
                {"it needs a wave size of ", program.wave_size, ", but ", info.name, " has ", info.wave_size});

  // The fallback has every binding of the program, and perhaps the report. One that only lavapipe makes is not counted.
  const Span<tables::Binding> bindings = (program.fallback ? *program.fallback : program).bindings;
  auto is_counted = [&](const tables::Binding& binding) {
    const bool may_report = binding.descriptor == Descriptor::buffer || binding.descriptor == Descriptor::report;
    return !variant.faults.empty() || !may_report ||
           variant.arguments[size_t(binding.argument)].need != tables::Need::faults;
  };
  auto count = [&](Descriptor descriptor) {
    return std::count_if(bindings.begin(), bindings.end(), [&](const tables::Binding& binding) {
      return binding.descriptor == descriptor && is_counted(binding);
    });
  };
  int64_t uniform_range = 0;
  for (const tables::Binding& binding : program.bindings)
    uniform_range = std::max<int64_t>(uniform_range, binding.size);
  const uint32_t* group = variant.workgroup;
  const Limits& limits = device.limits;
  const struct {
    const char* name;
    int64_t needed, limit;
  } needs[] = {
      {"threads_per_group", int64_t(group[0]) * group[1] * group[2], limits.threads_per_group},
      {"workgroup_x", group[0], limits.workgroup_x},
      {"workgroup_y", group[1], limits.workgroup_y},
      {"workgroup_z", group[2], limits.workgroup_z},
      {"shared_memory", program.shared_memory, limits.shared_memory},
      {"storage_buffers", count(Descriptor::buffer) + count(Descriptor::texel_buffer), limits.storage_buffers},
      {"storage_images", count(Descriptor::storage_image) + count(Descriptor::report), limits.storage_images},
      {"sampled_images", count(Descriptor::sampled_image), limits.sampled_images},
      {"samplers", count(Descriptor::sampler), limits.samplers},
      {"uniform_buffers", count(Descriptor::parameters), limits.uniform_buffers},
      {"resources", std::count_if(bindings.begin(), bindings.end(), is_counted) - count(Descriptor::sampler),
       limits.resources},
      {"uniform_range", uniform_range, limits.uniform_range},
      {"push_constants", program.pushed_size, limits.push_constants},
  };
  for (const auto& need : needs)
    if (need.needed > need.limit)
      return fail(Code::unsupported,
                  {"it needs ", need.name, " of ", need.needed, ", but ", info.name, " has ", need.limit});
  for (const tables::Argument& argument : variant.arguments)
    if (argument.format != Format::none && !device.backend->format_support(argument.format).writable)
      return fail(Code::unsupported, {"argument '", argument.name, "': ", info.name, " cannot write ",
                                      format_name(argument.format), " textures"});
  return {};
}

}  // namespace aotc::detail
