// Turns checked arguments into dispatches. The caller holds the device's lock.
#pragma once

#include "aotc/module.hpp"
#include "device_state.hpp"
#include "parameters.hpp"

namespace aotc::detail {

// Creates `pipeline` unless it exists.
Status prepare(DeviceState& device, const tables::Variant& variant, Pipeline*& pipeline);
// And compiles every form that a launch could ask for.
Status compile_forms(DeviceState& device, const tables::Variant& variant, Pipeline*& pipeline);
Status launch(DeviceState& device, const tables::Variant& variant, Pipeline*& pipeline, Arguments arguments,
              StandIns stand_ins);
// For a map kernel whose loops the caller has worked out.
Status launch_loops(DeviceState& device, const tables::Variant& variant, Pipeline*& pipeline, Arguments arguments,
                    Loops& loops, StandIns stand_ins = {});

}  // namespace aotc::detail
