// Opens aotc's device, and ends the program at any error.
#pragma once

#include "aotc/aotc.hpp"
#include "job.hpp"

namespace bench {

inline void check(const aotc::Status& status) {
  if (!status.ok()) fail(status.message());
}

template <class T> T checked(aotc::Result<T> result) {
  check(result.status());
  return *std::move(result);
}

inline aotc::Device open_device() {
  aotc::DeviceOptions options;
  options.index = device_index();
  return checked(aotc::Device::vulkan(options));
}

}  // namespace bench
