// Turns checked arguments into dispatches. The caller holds the device's lock.
#pragma once

#include "aotc/module.hpp"
#include "device_state.hpp"
#include "parameters.hpp"

namespace aotc::detail {

inline const tables::Program& program_of(const DeviceState& device, const tables::Variant& variant) {
  return variant.programs[int(device.backend->info().target)];
}
inline bool is_always_fallback(const DeviceState& device, const tables::Program& program) {
  return program.has_long_loops && device.backend->info().may_cap_loops;
}
// Whether the program cannot serve this launch, but its fallback can.
bool needs_fallback(const DeviceState& device, const tables::Variant& variant, Arguments arguments,
                    Span<Varying> varying);

// Creates `pipeline` unless it exists.
Status prepare(DeviceState& device, const tables::Variant& variant, Pipeline*& pipeline, bool is_fallback = false);
// And compiles every form that a launch could ask for.
Status compile_forms(DeviceState& device, const tables::Variant& variant, Pipeline*& pipeline,
                     bool is_fallback = false);
Status launch(DeviceState& device, const tables::Variant& variant, Pipeline*& pipeline, Arguments arguments,
              StandIns stand_ins);
// For a map kernel whose loops the caller has worked out.
Status launch_loops(DeviceState& device, const tables::Variant& variant, Pipeline*& pipeline, Arguments arguments,
                    Loops& loops, StandIns stand_ins = {});

}  // namespace aotc::detail
