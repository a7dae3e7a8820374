// Prints the seconds from loading a bundle to its first result, and that result.
#include <chrono>

#include "../job.hpp"
#include "many.hpp"

int main() {
  aotc::DeviceOptions options;
  options.index = bench::device_index();
  const auto device = aotc::Device::vulkan(options);
  const float three = 3;
  const auto x = device->tensor<float, 1>({1}, &three), y = device->zeros<float, 1>({1});
  if (const auto status = device->sync(); !status.ok()) bench::fail(device ? status.message() : device.message());

  const auto start = std::chrono::steady_clock::now();
  if (const auto status = many::load(*device)->kernel0(*x, *y, 2); !status.ok()) bench::fail(status.message());
  const auto result = y->to_vector();
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  if (!result) bench::fail(result.message());
  std::printf("%.9g %g\n", seconds.count(), result->at(0));
}
