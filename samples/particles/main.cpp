// Moves every second particle on the device, and checks all of them against the CPU.
// usage: particles [POSITIONS.bin]
#include <cmath>
#include <cstdio>
#include <fstream>
#include <vector>

#include "sim.hpp"

namespace {

constexpr int kCount = 10001, kSteps = 120;
constexpr float kDt = 0.01f;
constexpr sim::Attractor kSun = {{0, 0, 0}, 0.5f, 0.01f};

void step_on_host(sim::Particle& p) {
  const float squared = p.pos[0] * p.pos[0] + p.pos[1] * p.pos[1] + p.pos[2] * p.pos[2] + kSun.softening;
  for (size_t axis = 0; axis < 3; ++axis) {
    p.vel[axis] -= p.pos[axis] * (kSun.strength * kDt / (squared * std::sqrt(squared)));
    p.pos[axis] += p.vel[axis] * kDt;
  }
}

int fail(const std::string& message) {
  std::fprintf(stderr, "%s\n", message.c_str());
  return 1;
}

}  // namespace

int main(int count, char** arguments) {
  std::vector<sim::Particle> host;
  for (int i = 0; i < kCount; ++i) host.push_back({{0.3f + 0.6f * float(i) / kCount, 0, 0}, 1, {0, 0.8f, 0.1f}});

  aotc::DeviceOptions options;
  options.profile = sim::profile;
  auto dev = aotc::Device::vulkan(options);
  if (!dev) return fail(dev.message());
  auto k = sim::load(*dev);
  auto particles = dev->tensor<sim::Particle, 1>({kCount}, host);
  if (!particles) return fail(particles.message());

  auto even = particles->slice(0, {0, kCount, 2});
  for (int step = 0; step < kSteps; ++step)
    if (auto status = k->integrate(*even, kSun, kDt); !status.ok()) return fail(status.message());

  auto positions = particles->field(&sim::Particle::pos)->to_vector();  // float[kCount][3]
  if (!positions) return fail(positions.message());
  for (size_t i = 0; i < host.size(); ++i) {
    for (int step = 0; step < kSteps && i % 2 == 0; ++step) step_on_host(host[i]);
    for (size_t axis = 0; axis < 3; ++axis)
      if (!(std::fabs((*positions)[3 * i + axis] - host[i].pos[axis]) < 1e-3f))
        return fail("particle " + std::to_string(i) + " differs from the CPU's");
  }
  const auto bytes = std::streamsize(positions->size() * sizeof(float));
  if (count > 1 &&
      !std::ofstream(arguments[1], std::ios::binary).write(reinterpret_cast<char*>(positions->data()), bytes).flush())
    return fail("cannot write the positions");
  std::printf("C++: %d particles, %d steps on %s, equal to the CPU\n", kCount, kSteps, dev->name().c_str());
}
