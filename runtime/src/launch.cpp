#include "launch.hpp"

#include <algorithm>

#include "arguments.hpp"
#include "checked.hpp"
#include "checksum.hpp"
#include "forms.hpp"
#include "formula.hpp"
#include "message.hpp"
#include "parameters.hpp"
#include "sizing.hpp"
#include "snapshots.hpp"
#include "support.hpp"
#include "texels.hpp"

namespace aotc::detail {

using tables::Descriptor;

namespace {

struct Grid {
  int64_t threads[3] = {1, 1, 1};
  int64_t groups[3] = {1, 1, 1};
};

Status measure(const tables::Variant& variant, Arguments arguments, Grid& grid) {
  const bool whole_groups = variant.launch == tables::Launch::groups;
  for (size_t axis = 0; axis < variant.sizes.size(); ++axis) {
    const tables::Formula& formula = variant.sizes[axis];
    const int64_t width = variant.workgroup[axis], most = INT32_MAX / (whole_groups ? width : 1);
    int64_t size = 0;
    const char* problem = evaluate(formula, variant, arguments, size);
    if (problem || size < 0 || size > most)
      return fail(Code::wrong_shape, {"the ", whole_groups ? "group count " : "grid size ", formula.text, " ",
                                      problem ? problem : join({"is ", size, ", outside 0 to ", most}),
                                      describe_inputs(formula, variant, arguments)});
    grid.threads[axis] = whole_groups ? size * width : size;
    grid.groups[axis] = whole_groups ? size : ceil_div(size, width);
  }
  return {};
}

// Issues the grid in as many pieces as the device's group limit asks for.
Status dispatch_pieces(DeviceState& device, Pipeline* pipeline, size_t axes, const Grid& grid, Parameters& parameters,
                       const DeviceCount& count = {}) {
  const int64_t* most = device.most_groups;
  Dispatch dispatch = parameters.dispatch(pipeline);
  int64_t first[3];
  for (first[2] = 0; first[2] < grid.groups[2]; first[2] += most[2])
    for (first[1] = 0; first[1] < grid.groups[1]; first[1] += most[1])
      for (first[0] = 0; first[0] < grid.groups[0]; first[0] += most[0]) {
        for (size_t axis = 0; axis < 3; ++axis) {
          dispatch.groups[axis] = uint32_t(std::min(most[axis], grid.groups[axis] - first[axis]));
          if (axis < axes) parameters.set_axis(axis, first[axis], grid.threads[axis]);
        }
        dispatch.form = parameters.form();
        if (count.tensor)
          AOTC_TRY(size_on_device(device, count, first[0], *parameters.stand_ins().group_counts, dispatch));
        AOTC_TRY(device.backend->dispatch(dispatch));
      }
  return {};
}

// Runs with a temporary buffer in place of what Vulkan cannot bind as it is: a texture tensor
// that is written by single elements, or a kernel's own buffer at an offset that the device refuses.
template <class Run>
Status with_temporaries(DeviceState& device, const tables::Variant& variant, Arguments arguments,
                        Parameters& parameters, const tables::Binding* binding, Run& run) {
  for (; binding != parameters.program().bindings.end(); ++binding) {
    const size_t argument = size_t(binding->argument);
    auto run_on = [&](const View& buffer) {
      parameters.redirect(argument, buffer);
      return with_temporaries(device, variant, arguments, parameters, binding + 1, run);
    };
    if (binding->descriptor == Descriptor::texel_buffer) {
      const AnyTexture& texture = static_cast<const TextureView*>(arguments[argument])->texture();
      AOTC_ASSIGN(texels, allocate_texels(texture, texture.dims(), Placement::device));
      if (texels.storage()->size > device.limits.buffer_range)
        return fail(Code::unsupported,
                    {"single elements can be written to a texture tensor of up to ", device.limits.buffer_range,
                     " bytes (the device's buffer_range), got ", texels.storage()->size, "; use store_texel"});
      const int64_t origin[3] = {};
      AOTC_TRY(texture.copy_to(texels, origin));
      AOTC_TRY(run_on(texels));
      return texture.copy_from(texels, origin);
    }
    if (binding->descriptor != Descriptor::buffer || variant.arguments[argument].kind != tables::Kind::buffer) continue;
    const View& view = *static_cast<const View*>(arguments[argument]);
    // A device may round a binding's end up to a word, and the rest of that word may be another view's.
    const Extent bytes = extent_of(view.layout());
    const bool owns_last_word = bytes.end % 4 == 0 || bytes.end == view.storage()->size;
    if (bytes.begin % device.limits.offset_alignment == 0 && owns_last_word) continue;
    AOTC_ASSIGN(aligned,
                allocate(view.storage()->device, *view.layout().dtype, view.layout().dims(), Placement::device));
    AOTC_TRY(aligned.copy_from(view));
    AOTC_TRY(run_on(aligned));
    return variant.arguments[argument].access == tables::Access::read ? Status() : view.copy_from(aligned);
  }
  return run();
}

Status launch_map(DeviceState& device, const tables::Variant& variant, Pipeline*& pipeline, Arguments arguments,
                  StandIns stand_ins) {
  AOTC_ASSIGN(shape, broadcast_shape(variant, arguments));
  Loops loops(shape.dims());
  size_t leader = 0;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const tables::Argument& argument = variant.arguments[i];
    if (argument.ranks != tables::Ranks::mapped) continue;
    if (!arguments[i]) {
      loops.add_absent();
      continue;
    }
    // Writes gain most from being dense, so the last of them that spans the whole shape leads.
    const Layout& layout = layout_of(arguments[i]);
    if (argument.access != tables::Access::read && element_count(argument, layout) == shape.count())
      leader = loops.operand_count;
    loops.add(layout, outer_rank(argument, layout));
  }
  if (shape.count() == 0) return prepare(device, variant, pipeline);
  loops.simplify(leader);
  return launch_loops(device, variant, pipeline, arguments, loops, stand_ins);
}

}  // namespace

bool needs_fallback(const DeviceState& device, const tables::Variant& variant, Arguments arguments,
                    Span<Varying> varying) {
  const tables::Program& program = program_of(device, variant);
  if (!program.fallback) return false;
  if (is_always_fallback(device, program)) return true;
  for (const tables::Formula& condition : variant.conditions)
    if (!always_holds(condition, variant, arguments, varying)) return true;
  return breaks_non_writable(device, variant, program, arguments);
}

Status prepare(DeviceState& device, const tables::Variant& variant, Pipeline*& pipeline, bool is_fallback) {
  if (pipeline) return {};
  const tables::Program& program = is_fallback ? *program_of(device, variant).fallback : program_of(device, variant);
  AOTC_TRY(check_intact(program));
  AOTC_TRY(check_requirements(device, variant));
  AOTC_ASSIGN(created, device.backend->create_pipeline(program));
  pipeline = created;
  return {};
}

Status compile_forms(DeviceState& device, const tables::Variant& variant, Pipeline*& pipeline, bool is_fallback) {
  AOTC_TRY(prepare(device, variant, pipeline, is_fallback));
  for (int form = 0; form <= int(fastest_form(variant)); ++form)
    AOTC_TRY(device.backend->compile(*pipeline, Form(form)));
  return {};
}

Status launch_loops(DeviceState& device, const tables::Variant& variant, Pipeline*& pipeline, Arguments arguments,
                    Loops& loops, StandIns stand_ins) {
  if (!pipeline) AOTC_TRY(prepare(device, variant, pipeline));
  Parameters parameters(device, variant, *pipeline->program, arguments, stand_ins);
  AOTC_TRY(parameters.bind_fixed());
  auto run_piece = [&](Loops& piece) {
    Grid grid;
    AOTC_TRY(parameters.bind_mapped(piece, grid.threads[0]));
    grid.groups[0] = ceil_div(grid.threads[0], variant.workgroup[0]);
    return dispatch_pieces(device, pipeline, 1, grid, parameters);
  };
  auto run = [&] { return loops.in_pieces(device.limits.buffer_range, device.limits.offset_alignment, run_piece); };
  return with_temporaries(device, variant, arguments, parameters, parameters.program().bindings.begin(), run);
}

Status launch(DeviceState& device, const tables::Variant& variant, Pipeline*& pipeline, Arguments arguments,
              StandIns stand_ins) {
  if (variant.launch == tables::Launch::map) return launch_map(device, variant, pipeline, arguments, stand_ins);
  Grid grid;
  AOTC_TRY(measure(variant, arguments, grid));
  if (!pipeline) AOTC_TRY(prepare(device, variant, pipeline));
  Parameters parameters(device, variant, *pipeline->program, arguments, stand_ins);
  AOTC_TRY(parameters.bind_fixed());
  if (!grid.groups[0] || !grid.groups[1] || !grid.groups[2]) return {};
  auto run = [&] {
    return dispatch_pieces(device, pipeline, variant.sizes.size(), grid, parameters,
                           device_count(device, variant, arguments));
  };
  return with_temporaries(device, variant, arguments, parameters, parameters.program().bindings.begin(), run);
}

}  // namespace aotc::detail
