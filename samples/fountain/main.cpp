// A particle fountain inside an app's frame loop, on the app's device and in its command buffers.
// The number of living particles never leaves the device. Usage: fountain OUT.ppm [FRAMES]
#include <algorithm>
#include <aotc/vulkan.hpp>

#include "fountain.hpp"
#include "renderer.hpp"

namespace {

constexpr uint32_t kWidth = 480, kHeight = 360, kCapacity = 40000, kBirths = 400, kFramesInFlight = 2;

void must(const aotc::Status& status) {
  if (status.ok()) return;
  std::fprintf(stderr, "%s\n", status.message().c_str());
  std::exit(1);
}

template <class T> T must(aotc::Result<T> result) {
  must(result.status());
  return *std::move(result);
}

// The graph keeps these tensors alive.
aotc::Graph record_step(const aotc::Device& dev, const aotc::RWTexture<2>& image, const aotc::Param<uint32_t>& frame,
                        const aotc::Param<float>& dt) {
  const auto k = must(fountain::load(dev));
  const auto particles = must(dev.empty<fountain::Particle, 1>({kCapacity}));
  const auto survivors = must(dev.empty<fountain::Particle, 1>({kCapacity}));
  const auto block_starts = must(dev.empty<uint32_t, 1>({(kCapacity + 127) / 128}));
  const auto count = must(dev.zeros<uint32_t, 0>({}));
  const auto living = must(dev.empty<uint32_t, 0>({}));
  const auto light = must(dev.empty<uint32_t, 3>({kHeight, kWidth, 3}));

  const auto graph = must(dev.record());
  must(k.emit(count, particles, kBirths, frame));
  must(k.grow(count, kBirths, kCapacity));
  must(k.rank_in_blocks(count, particles, block_starts));
  must(k.scan_blocks(block_starts, living));
  must(k.compact(count, particles, block_starts, survivors));
  must(count.copy_from(living));
  must(k.integrate(count, survivors, particles, dt));
  must(light.fill(0));
  must(k.splat(count, particles, light));
  must(k.draw(light, image));
  must(graph.end());
  return graph;
}

bool save(const char* path, const uint8_t* rgba) {
  FILE* file = std::fopen(path, "wb");
  if (!file) return false;
  std::fprintf(file, "P6 %u %u 255\n", kWidth, kHeight);
  for (size_t pixel = 0; pixel < kWidth * kHeight; ++pixel) std::fwrite(rgba + 4 * pixel, 1, 3, file);
  return std::fclose(file) == 0;
}

}  // namespace

int main(int argument_count, char** arguments) {
  const char* path = argument_count > 1 ? arguments[1] : "fountain.ppm";
  const uint32_t frame_count = argument_count > 2 ? uint32_t(std::max(1, std::atoi(arguments[2]))) : 150;

  // The app asks the bundle what to enable, and then says what it did enable.
  aotc::vulkan::Enabler enabler(fountain::features);
  aotc::Features enabled = aotc::feature::none;
  Renderer renderer([&](VkDeviceCreateInfo& info) {
    enabler.add_to(info);
    enabled = aotc::vulkan::enabled_by(info);
  });
  const auto dev = must(aotc::vulkan::adopt(
      {renderer.instance, renderer.physical, renderer.device, renderer.queue, renderer.queue_family, enabled}));

  const VkImageUsageFlags usage = VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT;
  const VkImage canvas = renderer.image(kWidth, kHeight, VK_FORMAT_R8G8B8A8_UNORM, usage);
  const auto image = must(aotc::vulkan::texture<2>(dev, {canvas, VK_FORMAT_R8G8B8A8_UNORM, usage}, {kHeight, kWidth}));
  const auto number = dev.param<uint32_t>(0);
  const auto dt = dev.param(0.0f);
  const auto step = record_step(dev, image, number, dt);

  struct InFlight {
    Renderer::Frame frame;
    Renderer::Buffer screen;
    aotc::vulkan::Recording recording;
  } slots[kFramesInFlight];
  for (InFlight& slot : slots) {
    slot.frame = renderer.frame();
    slot.screen = renderer.mapped_buffer(4 * kWidth * kHeight, VK_BUFFER_USAGE_TRANSFER_DST_BIT);
  }

  for (uint32_t frame = 0; frame < frame_count; ++frame) {
    InFlight& slot = slots[frame % kFramesInFlight];
    renderer.wait(slot.frame);
    must(slot.recording.finish());

    renderer.begin(slot.frame);
    slot.recording = must(aotc::vulkan::record(dev, slot.frame.commands));
    number.set(frame);
    dt.set(frame % 3 ? 1 / 64.0f : 1 / 32.0f);  // as a clock would give it
    must(aotc::vulkan::acquire(image, VK_IMAGE_LAYOUT_UNDEFINED));
    must(step.run());
    must(aotc::vulkan::release(image, VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL));
    must(slot.recording.end());
    renderer.show(slot.frame, canvas, kWidth, kHeight, slot.screen);
    renderer.submit(slot.frame);
  }

  for (InFlight& slot : slots) {
    renderer.wait(slot.frame);
    must(slot.recording.finish());
  }
  if (!save(path, static_cast<const uint8_t*>(slots[(frame_count - 1) % kFramesInFlight].screen.host))) {
    std::perror(path);
    return 1;
  }
  std::printf("%u frames on %s; the last is in %s\n", frame_count, dev.name().c_str(), path);
}
