// Runs from_c.c.
#include <aotc/vulkan.h>

#include <cstring>
#include <thread>

#include "../../samples/fountain/renderer.hpp"
#include "cases.hpp"
#include "first.h"

extern "C" int c_on_its_own_device(const char* backend);
extern "C" int c_in_the_apps_commands(const aotc_app_device*, VkCommandBuffer, VkBuffer, VkImage, aotc_recording**);

namespace {

// On a thread, whose end frees the last message.
template <class Call> void check_c(Call call) {
  std::thread([&] {
    const int line = call();
    check(line == 0, "failed", "from_c.c", line);
  }).join();
}

}  // namespace

OWN_CASE(from_c) {
  check_c([] { return c_on_its_own_device(is_cuda ? "cuda" : "vulkan"); });
}

VULKAN_CASE(from_c_in_the_apps_commands) {
  aotc_enabler* enabler = nullptr;
  uint32_t enabled = 0;
  Renderer app([&](VkDeviceCreateInfo& info) {
    CHECK(aotc_vulkan_enable(first_features(), &info, &enabler) == AOTC_OK);
    enabled = aotc_vulkan_enabled_by(&info);
  });
  aotc_enabler_drop(enabler);
  CHECK(enabled == first::features);
  const auto frame = app.frame();
  const auto buffer = app.mapped_buffer(16, VK_BUFFER_USAGE_STORAGE_BUFFER_BIT),
             screen = app.mapped_buffer(4, VK_BUFFER_USAGE_TRANSFER_DST_BIT);
  const VkImage image =
      app.image(1, 1, VK_FORMAT_R8G8B8A8_UNORM, VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT);
  std::memcpy(buffer.host, counting(4).data(), 16);
  const aotc_app_device handles = {app.instance, app.physical, app.device, app.queue, app.queue_family,
                                   enabled,      nullptr,      nullptr,    nullptr};
  aotc_recording* recording = nullptr;
  app.begin(frame);
  check_c([&] { return c_in_the_apps_commands(&handles, frame.commands, buffer.handle, image, &recording); });
  app.show(frame, image, 1, 1, screen);
  app.submit(frame);
  app.wait(frame);
  CHECK(aotc_recording_finish(recording) == AOTC_OK);
  aotc_recording_drop(recording);
  CHECK(std::memcmp(buffer.host, Floats{0, 1, 3, 4}.data(), 16) == 0 && std::memcmp(screen.host, "rgba", 4) == 0);
}
