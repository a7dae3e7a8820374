#pragma once

#include "device_state.hpp"

namespace aotc::detail {

// Copies element by element on the device, between views of one shape and element size that do
// not overlap each other. The caller holds the device's lock.
Status copy_strided(const View& source, const View& target);
// Compiles all that it could need.
Status prepare_copies(DeviceState& device);

}  // namespace aotc::detail
