#include "aotc/module.hpp"

#include <algorithm>

#include "arguments.hpp"
#include "launch.hpp"
#include "message.hpp"
#include "script.hpp"
#include "sizing.hpp"
#include "snapshots.hpp"
#include "strided_copy.hpp"
#include "support.hpp"

namespace aotc {

using namespace detail;

struct detail::ModuleState : std::enable_shared_from_this<ModuleState> {
  ~ModuleState() {
    const Lock lock(*device);
    for (const Loaded& each : loaded)
      for (Pipeline* pipeline : each.pipelines)
        if (pipeline) device->backend->release(pipeline);
  }

  // Allocates what the runtime binds by itself, unless that is done.
  Status provide(size_t kernel, size_t variant, StandIns& stand_ins) {
    const tables::Variant& table = kernels[kernel].variants[variant];
    Loaded& own = loaded_for(kernel, variant);
    if (!own.is_provided) {
      auto any = [&](auto test) { return std::any_of(table.arguments.begin(), table.arguments.end(), test); };
      auto may_be_blank = [](const tables::Argument& each) {
        return each.need != tables::Need::required || each.kind == tables::Kind::buffer;
      };
      if (!blank.storage() && any(may_be_blank)) {
        AOTC_ASSIGN(allocated, allocate(device, dtypes::uint8, {tables::kMaxElementBytes}, Placement::device));
        blank = allocated;
      }
      if (!group_counts.storage() && count_argument(table) >= 0) {
        AOTC_ASSIGN(allocated, allocate(device, dtypes::uint32, {3}, Placement::device));
        group_counts = allocated;
      }
      if (any([](const tables::Argument& each) { return each.need == tables::Need::faults; })) {
        AOTC_ASSIGN(word, device->faults.word_for(kernels[kernel].name, table.faults));
        own.faults = word;
      }
      own.is_provided = true;
    }
    stand_ins = {blank.storage() ? blank.storage()->memory : nullptr, own.faults, &group_counts};
    return {};
  }

  Status compile(size_t kernel, size_t variant) {
    const tables::Variant& table = kernels[kernel].variants[variant];
    const tables::Program& program = program_of(*device, table);
    Pipeline** pipelines = loaded_for(kernel, variant).pipelines;
    if (!is_always_fallback(*device, program)) AOTC_TRY(compile_forms(*device, table, pipelines[false]));
    if (program.fallback) AOTC_TRY(compile_forms(*device, table, pipelines[true], true));
    StandIns stand_ins;
    AOTC_TRY(provide(kernel, variant, stand_ins));
    return prepare_sizing(*device, table);
  }

  Status launch(size_t kernel, size_t variant, Arguments arguments, Span<Varying> varying) {
    const tables::Variant& table = kernels[kernel].variants[variant];
    AOTC_TRY(check_arguments(*device, table, arguments));
    AOTC_LOCK(*device);
    StandIns stand_ins;
    AOTC_TRY(provide(kernel, variant, stand_ins));
    Pipeline* used = nullptr;
    int64_t dispatches = device->backend->stats().dispatches;
    auto run = [&] {
      AOTC_ASSIGN(actual, snapshots.take(device, table, arguments, varying));
      dispatches = device->backend->stats().dispatches;  // a snapshot changes nothing that the caller can see
      const bool is_fallback = needs_fallback(*device, table, actual, varying);
      Pipeline*& pipeline = loaded_for(kernel, variant).pipelines[is_fallback];
      if (!pipeline) AOTC_TRY(prepare(*device, table, pipeline, is_fallback));
      used = pipeline;
      return detail::launch(*device, table, pipeline, actual, stand_ins);
    };
    Script* const script = device->backend->script();
    auto whole_or_lost = [&](const Status& status) { return device->backend->whole_or_lost(dispatches, status); };
    if (!script && !device->timings.is_on && !device->backend->info().has_labels) return whole_or_lost(run());

    auto run_marked = [&] {
      AOTC_TRY(device->timings.issue({kernels[kernel].name, false}));
      const Status status = run(), ended = device->timings.issue({kernels[kernel].name, true});
      return status.ok() ? ended : status;
    };
    if (!script) return whole_or_lost(run_marked());
    for (const Varying& each : varying)
      if (each.param) AOTC_TRY(check_varying(table, each));
    const size_t first = script->steps().size();
    if (Status status = run_marked(); !status.ok()) {
      script->truncate(first);
      return status;
    }
    script->keep(shared_from_this());
    for (const Varying& each : varying)
      if (each.param) script->vary(first, used, each.argument, *each.param);
    return {};
  }

  // What a variant has once it is used.
  struct Loaded {
    Pipeline* pipelines[2] = {};  // of the program and of its fallback
    bool is_provided = false;
    Memory* faults = nullptr;
  };
  Loaded& loaded_for(size_t kernel, size_t variant) { return loaded[first_variant[kernel] + variant]; }

  std::shared_ptr<DeviceState> device;
  std::shared_ptr<const void> owner;  // of the tables
  Span<tables::Kernel> kernels;
  std::vector<size_t> first_variant;  // by kernel
  std::vector<Loaded> loaded;
  View blank;         // for gradients that are not given, and views with no elements
  View group_counts;  // of a launch that is sized on the device
  Snapshots snapshots;
};

namespace {

Status in_kernel(const tables::Kernel& kernel, size_t variant, const Status& status) {
  if (kernel.variants.size() == 1) return fail(status.code(), {kernel.name, ": ", status.message()});
  return fail(status.code(), {kernel.name, " (", kernel.variants[variant].label, "): ", status.message()});
}

}  // namespace

tables::Target target_of(const Device& device) {
  return device.state() ? device.state()->backend->info().target : tables::Target::spirv;
}

Result<Module> Module::load(const Device& device, Span<tables::Kernel> kernels, std::shared_ptr<const void> owner) {
  if (!device.state()) return empty_handle("device");
  Module module;
  module.state_ = std::make_shared<ModuleState>();
  ModuleState& state = *module.state_;
  state.device = device.state();
  state.owner = std::move(owner);
  state.kernels = kernels;
  for (const tables::Kernel& kernel : kernels) {
    state.first_variant.push_back(state.loaded.size());
    state.loaded.resize(state.loaded.size() + kernel.variants.size());
  }
  return module;
}

Status Module::check_support(std::string_view name) const {
  if (!state_) return empty_handle("bundle");
  for (const tables::Kernel& kernel : state_->kernels) {
    if (name != kernel.name) continue;
    for (const tables::Variant& variant : kernel.variants)
      if (check_requirements(*state_->device, variant).ok()) return {};
    return in_kernel(kernel, 0, check_requirements(*state_->device, kernel.variants[0]));
  }
  return fail(Code::invalid_argument, {"the bundle has no kernel '", name, "'"});
}

Status Module::prepare() const {
  AOTC_TRY(compile());
  (void)Device(state_->device).save_pipeline_cache();  // the kernels run without it
  return {};
}

Status Module::compile() const {
  if (!state_) return empty_handle("bundle");
  AOTC_LOCK(*state_->device);
  for (size_t k = 0; k < state_->kernels.size(); ++k) {
    const tables::Kernel& kernel = state_->kernels[k];
    for (size_t v = 0; v < kernel.variants.size(); ++v) {
      const Status status = state_->compile(k, v);
      if (!status.ok() && status.code() != Code::unsupported) return in_kernel(kernel, v, status);
    }
  }
  const Status copies = prepare_copies(*state_->device);
  return copies.code() == Code::unsupported ? Status() : copies;
}

Status Module::launch(size_t kernel, size_t variant, Arguments arguments, Span<Varying> varying) const {
  if (!state_) return empty_handle("bundle");
  const Status status = state_->launch(kernel, variant, arguments, varying);
  return status.ok() ? Status() : in_kernel(state_->kernels[kernel], variant, status);
}

Result<View> Module::allocate_result(size_t kernel, size_t variant, Arguments arguments, size_t argument) const {
  if (!state_) return empty_handle("bundle");
  const tables::Variant& table = state_->kernels[kernel].variants[variant];
  auto allocate = [&]() -> Result<View> {
    AOTC_TRY(check_arguments(*state_->device, table, arguments));
    AOTC_ASSIGN(call, broadcast_shape(table, arguments));
    const Dims inner = table.arguments[argument].inner;
    std::vector<int64_t> shape(call.dims().begin(), call.dims().end());
    shape.insert(shape.end(), inner.begin(), inner.end());
    return detail::allocate(state_->device, *table.arguments[argument].dtype, shape, Placement::device);
  };
  auto result = allocate();
  return result ? result : in_kernel(state_->kernels[kernel], variant, result.status());
}

Status Module::launch_any(size_t kernel, Span<size_t> variants, Arguments arguments, Span<Varying> varying) const {
  if (!state_) return empty_handle("bundle");
  const tables::Kernel& table = state_->kernels[kernel];
  for (size_t variant : variants)
    if (accepts(table.variants[variant], arguments)) return launch(kernel, variant, arguments, varying);
  // An empty handle or another device's tensor is not about variants.
  const Status first = check_arguments(*state_->device, table.variants[variants[0]], arguments);
  if (first.code() == Code::invalid_argument) return in_kernel(table, variants[0], first);
  return no_variant(table, describe(table.variants[variants[0]], arguments));
}

}  // namespace aotc
