#include "strided_copy.hpp"

#include <algorithm>

#include "launch.hpp"
#include "loops.hpp"
#include "message.hpp"

namespace aotc::tables {
namespace {
#include "copy_kernels.inc"
}  // namespace
}  // namespace aotc::tables

namespace aotc::detail {

Status prepare_copies(DeviceState& device) {
  for (size_t kernel = 0; kernel < std::size(device.copy_pipelines); ++kernel)
    AOTC_TRY(compile_forms(device, tables::kernels[kernel].variants[0], device.copy_pipelines[kernel]));
  return {};
}

Status copy_strided(const View& source, const View& target) {
  const Layout &from = source.layout(), &to = target.layout();
  DeviceState& device = *target.storage()->device;
  if (to.count() == 0) return {};
  if (from.is_contiguous() && to.is_contiguous())
    return device.backend->copy(*source.storage()->memory, extent_of(from), *target.storage()->memory, to.offset);

  // Walk bytes, and then widen the innermost steps to the largest unit that everything is aligned to.
  Loops loops(to.dims());
  loops.add(from, from.rank);
  loops.add(to, to.rank);
  for (int loop = 0; loop < loops.depth; ++loop)
    if (loops.loops[loop].strides[1] == 0) loops.loops[loop].size = 1;  // a fill need not repeat itself
  std::move_backward(loops.loops, loops.loops + loops.depth, loops.loops + loops.depth + 1);
  loops.loops[0] = {to.dtype->size, {1, 1}};
  ++loops.depth;
  loops.simplify(1);

  Loops::Loop& bytes = loops.loops[0];
  const bool has_run = loops.depth > 0 && bytes.strides[0] == 1 && bytes.strides[1] == 1;
  int64_t misaligned = from.offset | to.offset | (has_run ? bytes.size : 1);
  for (int loop = 1; loop < loops.depth; ++loop)
    misaligned |= loops.loops[loop].strides[0] | loops.loops[loop].strides[1];
  const int64_t unit = misaligned & 1 ? 1 : misaligned & 2 ? 2 : 4;
  if (has_run) bytes = {bytes.size / unit, {unit, unit}};
  loops.operands[0].element_size = loops.operands[1].element_size = unit;
  loops.drop_single_steps();

  const size_t kernel = size_t(unit / 2);
  return launch_loops(device, tables::kernels[kernel].variants[0], device.copy_pipelines[kernel], {&source, &target},
                      loops);
}

}  // namespace aotc::detail
