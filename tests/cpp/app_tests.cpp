// An app's own device, buffers, images and command buffers.
#include <aotc/vulkan.hpp>
#include <cstring>

#include "../../samples/fountain/renderer.hpp"
#include "cases.hpp"
#include "steady.hpp"

namespace {

namespace vulkan = aotc::vulkan;
using aotc::Code;

constexpr VkBufferUsageFlags kAnyUse =
    VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;

vulkan::AppDevice handles_of(const Renderer& renderer, aotc::Features enabled) {
  return {renderer.instance, renderer.physical, renderer.device, renderer.queue, renderer.queue_family, enabled};
}

struct App {
  vulkan::Enabler enabler{first::features};
  Renderer renderer{[this](VkDeviceCreateInfo& info) { enabler.add_to(info); }};
  aotc::Device dev = MUST(vulkan::adopt(handles_of(renderer, first::features)));
  first::Kernels k = MUST(first::load(dev));
};

}  // namespace

VULKAN_CASE(features_join_whatever_the_app_has_chained) {
  using namespace aotc::feature;
  constexpr aotc::Features wanted = shaderFloat16 | shaderInt64 | storageBuffer16BitAccess | first::features;
  VkPhysicalDeviceFeatures plain{};
  plain.shaderInt16 = VK_TRUE;
  VkPhysicalDeviceVulkan11Features eleven{};
  eleven.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES;
  VkPhysicalDeviceVulkan12Features twelve{};
  twelve.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES;
  twelve.pNext = &eleven;
  VkPhysicalDeviceFeatures2 chained = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &twelve, plain};
  const char* const own_extension = VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME;

  for (int style = 0; style < 4; ++style) {
    vulkan::Enabler enabler(wanted);
    aotc::Features enabled = none;
    const Renderer renderer(
        [&](VkDeviceCreateInfo& info) {
          info.pEnabledFeatures = style == 2 ? nullptr : &plain;
          info.pNext = style == 2 ? &chained : nullptr;
          info.enabledExtensionCount = style == 1;
          info.ppEnabledExtensionNames = &own_extension;
          if (style != 3) enabler.add_to(info);
          CHECK(info.enabledExtensionCount == (style < 2));
          enabled = vulkan::enabled_by(info);
        },
        {}, style == 2 ? VK_API_VERSION_1_2 : VK_API_VERSION_1_1);
    CHECK(enabled == ((style == 3 ? none : wanted) | shaderInt16));
    CHECK((MUST(vulkan::supported_by(renderer.instance, renderer.physical, vkGetInstanceProcAddr)) & wanted) == wanted);
    const auto dev = MUST(vulkan::adopt(handles_of(renderer, enabled)));
    const auto out = MUST(dev.zeros<float, 1>({8}));
    const aotc::Status status = first::load(dev)->values({}, {}, 1.5f, 1, out);
    CHECK(style == 3 ? refused(status, Code::unsupported, "shaderFloat16") : status.ok());
  }
}

VULKAN_CASE(app_buffers) {
  App app;
  const auto buffer = app.renderer.mapped_buffer(64, kAnyUse);
  const vulkan::AppBuffer whole = {buffer.handle, 64, kAnyUse};
  std::memcpy(buffer.host, counting(16).data(), 64);
  auto row = [&](VkDeviceSize first) { return vulkan::tensor<float, 2>(app.dev, whole, {1, 3}, 4 * first); };

  // No view outlives its launch, and each launch needs the one before.
  const int64_t barriers = app.dev.stats().barriers;
  CHECK(app.k.add(*row(1), 10, *row(5)));
  CHECK(app.k.add(*row(5), 100, *row(13)));
  CHECK(app.dev.stats().barriers == barriers + 1);
  CHECK(*row(13)->to_vector() == Floats{111, 112, 113});
  CHECK(static_cast<float*>(buffer.host)[7] == 13 && static_cast<float*>(buffer.host)[8] == 8);

  CHECK(refused(app.k.add(*row(1), 1, *row(2)), Code::overlap, "'y'"));
  CHECK(row(14).code() == Code::out_of_bounds && row(uint64_t(1) << 61).code() == Code::out_of_bounds);
  CHECK(refused(app.k.add(*vulkan::tensor<float, 2>(app.dev, whole, {1, 3}, 2), 1, *row(8)), Code::wrong_type,
                "multiples of 4"));
  const auto bare = app.renderer.mapped_buffer(12, VK_BUFFER_USAGE_STORAGE_BUFFER_BIT);
  const auto bound_only =
      MUST(vulkan::tensor<float, 2>(app.dev, {bare.handle, 12, VK_BUFFER_USAGE_STORAGE_BUFFER_BIT}, {1, 3}));
  CHECK(refused(bound_only.fill(0), Code::invalid_argument, "VK_BUFFER_USAGE_TRANSFER_DST_BIT"));
  CHECK(refused(vulkan::tensor<float, 1>(*open_device(), whole, {1}).status(), Code::invalid_argument, "adopt"));
}

VULKAN_CASE(a_graph_and_later_views_see_one_buffer) {
  App app;
  const vulkan::AppBuffer whole = {app.renderer.mapped_buffer(12, kAnyUse).handle, 12, kAnyUse};
  const auto graph = MUST(app.dev.record());
  CHECK(vulkan::tensor<float, 1>(app.dev, whole, {3})->fill(5));
  CHECK(graph.end());
  const auto later = MUST(vulkan::tensor<float, 1>(app.dev, whole, {3})), out = MUST(app.dev.empty<float, 1>({3}));
  for (int i = 0; i < 2; ++i) CHECK(out.fill(0));  // so that a barrier follows the wrapping
  const auto copy = MUST(app.dev.empty<float, 1>({3}));
  CHECK(app.dev.set_timing(true));  // a graph then has no barriers of its own around it
  const int64_t barriers = app.dev.stats().barriers;
  CHECK(graph.run());
  CHECK(copy.copy_from(later));
  CHECK(app.dev.stats().barriers == barriers + 1);
  CHECK(*copy.to_vector() == Floats{5, 5, 5});
}

VULKAN_CASE(closing_finishes_the_work_under_the_apps_queue_lock) {
  Renderer renderer([](VkDeviceCreateInfo&) {});
  const auto buffer = renderer.mapped_buffer(4, kAnyUse);
  bool is_locked = false;
  int submissions = 0;
  watch::before = [&](const watch::Call& call) {
    submissions += call.name == "vkQueueSubmit";
    CHECK(is_locked == (call.name == "vkQueueSubmit"));
    return watch::Fault::none;
  };
  vulkan::AppDevice handles = handles_of(renderer, aotc::feature::none);
  handles.lock_queue = [](void* flag, bool lock) { *static_cast<bool*>(flag) = lock; };
  handles.user = &is_locked;
  CHECK(vulkan::tensor<float, 0>(MUST(vulkan::adopt(handles)), {buffer.handle, 4, kAnyUse}, {})->fill(7));
  CHECK(*static_cast<float*>(buffer.host) == 7 && submissions == 1 && watch::live_objects() == 0);
  handles.queue_family = 99;
  CHECK(refused(vulkan::adopt(handles).status(), Code::no_device, "queue family 99"));
  CHECK(vulkan::adopt({}).code() == Code::invalid_argument);
}

VULKAN_CASE(app_images) {
  App app;
  const VkImageUsageFlags usage = VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT;
  const VkImage handle = app.renderer.image(2, 1, VK_FORMAT_R8G8B8A8_UNORM, usage);
  const auto image = MUST(vulkan::texture<2>(app.dev, {handle, VK_FORMAT_R8G8B8A8_UNORM, usage}, {1, 2}));
  const uint8_t pixels[] = {1, 2, 3, 4, 5, 6, 7, 8};
  const auto source = MUST(app.dev.texture<2>({1, 2}, aotc::Format::rgba8, pixels, 8));
  const auto graph = MUST(app.dev.record());
  CHECK(app.k.copy(source, image));
  CHECK(refused(vulkan::acquire(image, VK_IMAGE_LAYOUT_UNDEFINED), Code::invalid_argument, "graph"));
  CHECK(graph.end());
  CHECK(refused(graph.run(), Code::invalid_argument, "acquire"));
  CHECK(refused(app.k.copy(source, image), Code::invalid_argument, "acquire"));
  CHECK(refused(vulkan::release(image, VK_IMAGE_LAYOUT_GENERAL), Code::invalid_argument, "not acquired"));

  CHECK(vulkan::acquire(image, VK_IMAGE_LAYOUT_UNDEFINED));
  CHECK(graph.run());
  CHECK(refused(app.k.copy(image, source), Code::invalid_argument, "VK_IMAGE_USAGE_SAMPLED_BIT"));
  CHECK(*image.to_vector<uint8_t>() == std::vector<uint8_t>(pixels, pixels + 8));
  CHECK(vulkan::release(image, VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL));
  CHECK(app.dev.submit().status());

  const auto frame = app.renderer.frame();
  const auto screen = app.renderer.mapped_buffer(8, kAnyUse);
  app.renderer.begin(frame);
  app.renderer.show(frame, handle, 2, 1, screen);
  app.renderer.submit(frame);
  app.renderer.wait(frame);
  CHECK(std::memcmp(screen.host, pixels, 8) == 0);
  CHECK(refused(vulkan::acquire(source, VK_IMAGE_LAYOUT_GENERAL), Code::invalid_argument, "app's images"));
  CHECK(refused(vulkan::texture<2>(app.dev, {handle, VK_FORMAT_B8G8R8A8_UNORM, usage}, {1, 2}).status(),
                Code::unsupported, "BGRA"));
}

VULKAN_CASE(a_recording_keeps_what_it_uses) {
  App app;
  const auto frame = app.renderer.frame();
  const auto result = MUST(app.dev.mapped<float, 2>({1, 3}));
  const auto shared = MUST(app.dev.zeros<float, 2>({1, 3}));
  CHECK(app.k.add(shared, 5, shared));
  CHECK(app.dev.set_timing(true));

  app.renderer.begin(frame);
  auto recording = MUST(vulkan::record(app.dev, frame.commands,
                                       {VK_PIPELINE_STAGE_FRAGMENT_SHADER_BIT, VK_PIPELINE_STAGE_VERTEX_INPUT_BIT}));
  {
    const auto k = MUST(first::load(app.dev));
    const auto brief = MUST(app.dev.zeros<float, 2>({1, 3}));
    CHECK(k.add(shared, 1, brief));
    CHECK(k.add(brief, 1, result));
  }
  CHECK(shared.copy_from(counting(3)));
  CHECK(refused(app.dev.sync(), Code::invalid_argument, "recording"));
  CHECK(refused(vulkan::record(app.dev, frame.commands).status(), Code::invalid_argument, "already"));
  CHECK(recording.end());
  CHECK(refused(recording.end(), Code::invalid_argument, "already ended"));
  for (int i = 0; i < 8; ++i) CHECK(app.dev.tensor<float, 2>({1, 3}, counting(3)).status());
  CHECK(app.dev.sync());
  CHECK(app.dev.timings()->empty() && !*result.is_ready());
  CHECK(refused(result.map().status(), Code::invalid_argument, "command buffer"));

  app.renderer.submit(frame);
  CHECK(*shared.to_vector() == counting(3));
  CHECK(shared.copy_from(Floats{9, 9, 9}));
  app.renderer.wait(frame);
  CHECK(recording.finish());
  CHECK(MUST(result.map())[2] == 7 && app.dev.timings()->size() == 2);

  // One that is never submitted changes nothing.
  app.renderer.begin(frame);
  recording = MUST(vulkan::record(app.dev, frame.commands));
  CHECK(app.k.add(shared, 1, shared));
  recording = {};
  CHECK(*shared.to_vector() == Floats{9, 9, 9} && app.dev.timings()->empty());
}

VULKAN_CASE(a_kernels_fault_comes_back_from_its_recording) {
  App app;
  const auto frame = app.renderer.frame();
  const auto x = MUST(app.dev.zeros<float, 1>({1})), dx = MUST(app.dev.zeros<float, 1>({1})),
             dy = MUST(app.dev.zeros<float, 1>({1}));
  app.renderer.begin(frame);
  auto recording = MUST(vulkan::record(app.dev, frame.commands));
  CHECK(app.k.power_bwd({x, dx}, 1000, {x, dy}));
  CHECK(recording.end());
  app.renderer.submit(frame);
  app.renderer.wait(frame);
  CHECK(recording.finish().code() == Code::kernel_fault);
}

VULKAN_CASE(steady_frames_in_the_apps_command_buffers) {
  App app;
  Simulation simulation(app.dev, app.k);
  const Renderer::Frame frames[2] = {app.renderer.frame(), app.renderer.frame()};
  vulkan::Recording recordings[2];
  auto frame = [&](int number) {
    const Renderer::Frame& own = frames[number % 2];
    vulkan::Recording& recording = recordings[number % 2];
    {
      const watch::Unwatched the_apps_calls;
      app.renderer.wait(own);
      app.renderer.begin(own);
    }
    CHECK(recording.finish());
    recording = MUST(vulkan::record(app.dev, own.commands));
    simulation.step(number);
    CHECK(recording.end());
    const watch::Unwatched the_apps_calls;
    app.renderer.submit(own);
  };
  check_steady(frame, /*may_poll=*/false);
  for (const Renderer::Frame& each : frames) app.renderer.wait(each);
}
