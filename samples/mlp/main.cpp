// Draws the picture that run.py fitted. usage: draw WEIGHTS.bin PICTURE.ppm
#include <cmath>
#include <cstdio>
#include <fstream>
#include <vector>

#include "mlp.hpp"

namespace {

constexpr int kSize = 64, kHidden = 12, kFirst = kHidden * 3, kSecond = 3 * (kHidden + 1);

int fail(const std::string& message) {
  std::fprintf(stderr, "%s\n", message.c_str());
  return 1;
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 3) return fail("usage: draw WEIGHTS.bin PICTURE.ppm");
  std::vector<float> first(kFirst), second(kSecond), points;
  std::ifstream file(arguments[1], std::ios::binary);
  for (auto* layer : {&first, &second})
    if (!file.read(reinterpret_cast<char*>(layer->data()), std::streamsize(layer->size() * sizeof(float))))
      return fail("cannot read the weights");
  for (int y = 0; y < kSize; ++y)
    for (int x = 0; x < kSize; ++x)
      for (int index : {x, y}) points.push_back((float(index) + 0.5f) * 2 / kSize - 1);

  aotc::DeviceOptions options;
  options.profile = mlp::profile;
  auto dev = aotc::Device::vulkan(options);
  if (!dev) return fail(dev.message());
  auto k = mlp::load(*dev);
  auto hidden = dev->tensor<float, 2>({kHidden, 3}, first), output = dev->tensor<float, 2>({3, kHidden + 1}, second);
  auto at = dev->tensor<float, 3>({kSize, kSize, 2}, points), colours = dev->zeros<float, 3>({kSize, kSize, 3});
  if (!hidden || !output || !at || !colours) return fail("cannot allocate the tensors");

  if (auto status = k->colour(*at, {{*hidden}, {*output}}, *colours); !status.ok()) return fail(status.message());
  auto pixels = colours->to_vector();
  if (!pixels) return fail(pixels.message());

  std::ofstream picture(arguments[2], std::ios::binary);
  picture << "P6 " << kSize << ' ' << kSize << " 255\n";
  for (float value : *pixels) picture.put(char(std::lround(255 * value)));
  return picture.flush() ? 0 : fail("cannot write the picture");
}
