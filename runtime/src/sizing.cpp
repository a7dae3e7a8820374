#include "sizing.hpp"

#include "launch.hpp"
#include "message.hpp"

namespace aotc::tables::sizing {
namespace {
#include "sizing_kernel.inc"
}  // namespace
}  // namespace aotc::tables::sizing

namespace aotc::detail {

namespace {

const tables::Variant& kSizing = tables::sizing::kernels[0].variants[0];

bool is_indirect(const DeviceState& device, const tables::Variant& variant) {
  const int count = count_argument(variant);
  return count >= 0 && variant.arguments[size_t(count)].dtype->size == 4 &&
         device.backend->info().target == tables::Target::spirv;
}

}  // namespace

DeviceCount device_count(const DeviceState& device, const tables::Variant& variant, Arguments arguments) {
  if (!is_indirect(device, variant)) return {};
  return {static_cast<const View*>(arguments[size_t(count_argument(variant))]),
          variant.launch == tables::Launch::groups ? 1 : variant.workgroup[0]};
}

Status prepare_sizing(DeviceState& device, const tables::Variant& variant) {
  if (!is_indirect(device, variant)) return {};
  return compile_forms(device, kSizing, device.sizing_pipeline);
}

Status size_on_device(DeviceState& device, const DeviceCount& count, int64_t first_group, const View& group_counts,
                      Dispatch& dispatch) {
  const uint32_t largest = count.tensor->layout().dtype->scalar == Scalar::int32 ? INT32_MAX : UINT32_MAX;
  const auto first = uint32_t(first_group);
  AOTC_TRY(launch(device, kSizing, device.sizing_pipeline,
                  {count.tensor, &largest, &count.per_group, &first, dispatch.groups, &group_counts}, {}));
  dispatch.indirect = {group_counts.storage()->memory, extent_of(group_counts.layout()), false};
  return {};
}

}  // namespace aotc::detail
