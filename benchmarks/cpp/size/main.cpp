// Prints 2 * 3 + 4: through a kernel where WITH_AOTC is defined, and otherwise by itself.
#include <cstdio>
#include <vector>

#ifdef WITH_AOTC
#include "saxpy_kernels.hpp"

static aotc::Result<std::vector<float>> saxpy(float a, const std::vector<float>& x, const std::vector<float>& y) {
  auto dev = aotc::Device::vulkan();
  if (!dev) return dev.status();
  auto xs = dev->tensor<float, 1>({1}, x), ys = dev->tensor<float, 1>({1}, y);
  if (!xs || !ys) return xs ? ys.status() : xs.status();
  if (auto status = saxpy_kernels::load(*dev)->saxpy(a, *xs, *ys); !status.ok()) return status;
  return ys->to_vector();
}
#else
#include <optional>

static std::optional<std::vector<float>> saxpy(float a, const std::vector<float>& x, const std::vector<float>& y) {
  return std::vector<float>{a * x[0] + y[0]};
}
#endif

int main() {
  const auto result = saxpy(2, {3}, {4});
  if (!result) return 1;
  std::printf("%g", double((*result)[0]));
}
