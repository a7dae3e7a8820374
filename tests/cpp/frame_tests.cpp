// Graphs, steady frames, the pipeline cache, labels and threads, on a device of aotc's own.
#include <atomic>
#include <fstream>
#include <thread>

#include "cases.hpp"
#include "steady.hpp"

CASE(graph_with_params) {
  const auto x = MUST(dev.zeros<float, 2>({1, 2}));
  const auto counts = MUST(dev.zeros<int, 2>({1, 2}));
  const auto amount = dev.param(1.0f);
  const auto step = dev.param(0);
  const auto graph = MUST(dev.record());
  CHECK(k.add(x, amount, x));
  CHECK(k.add(x, 0.5, x));
  CHECK(k.add(counts, step, counts));
  CHECK(refused(x.to_vector().status(), aotc::Code::invalid_argument, "recording"));
  CHECK(graph.end());
  CHECK(refused(graph.end(), aotc::Code::invalid_argument, "not being recorded"));
  for (int frame = 1; frame <= 4; ++frame) {
    amount.set(float(frame));
    step.set(-frame);
    CHECK(graph.run());
  }
  CHECK(k.add(x, amount, x));
  CHECK(*x.to_vector() == Floats{16, 16});
  CHECK(*counts.to_vector() == std::vector<int>{-10, -10});
  CHECK(refused(aotc::Graph().run(), aotc::Code::invalid_argument, "graph"));

  {
    const auto abandoned = MUST(dev.record());
  }
  CHECK(!dev.is_recording());
}

CASE(steady_frames_on_its_own_queue) {
  Simulation simulation(dev, k);
  aotc::Fence fences[2];
  auto frame = [&](int number) {
    aotc::Fence& fence = fences[number % 2];
    while (number >= 2 && !MUST(fence.done())) std::this_thread::yield();
    simulation.step(number);
    fence = MUST(dev.submit());
  };
  check_steady(frame, /*may_poll=*/true);
}

VULKAN_CASE(labels_name_each_launch) {
  std::vector<std::string> labels;
  watch::before = [&](const watch::Call& call) {
    struct Label {
      int type;
      const void* next;
      const char* name;
    };
    if (call.name == "vkCmdBeginDebugUtilsLabelEXT")
      labels.push_back(reinterpret_cast<Label*>(call.arguments[1])->name);
    if (call.name == "vkCmdEndDebugUtilsLabelEXT") labels.back() += " ended";
    return watch::Fault::none;
  };
  for (bool has_labels : {false, true}) {
    aotc::DeviceOptions options;
    options.labels = has_labels;
    const auto dev = MUST(open_device(options));
    const auto k = MUST(first::load(dev));
    const auto x = MUST(dev.zeros<float, 2>({1, 2}));
    CHECK(k.add(x, 1, x));
    const auto graph = MUST(dev.record());
    for (int i = 0; i < 3; ++i) CHECK(k.activate<first::Option::Relu, 3>(*x.select(0, 0)));
    CHECK(graph.end());
    CHECK(graph.run());
    CHECK(*x.to_vector() == Floats{27, 27});
  }
  CHECK(labels == std::vector<std::string>{"add ended", "activate ended", "activate ended", "activate ended"});
}

VULKAN_CASE(only_a_whole_pipeline_cache_reaches_the_driver) {
  size_t given = 0;
  watch::before = [&](const watch::Call& call) {
    struct Create {
      int type;
      const void* next;
      unsigned flags;
      size_t size;
    };
    if (call.name == "vkCreatePipelineCache") given += reinterpret_cast<Create*>(call.arguments[1])->size;
    return watch::Fault::none;
  };
  auto reaches_driver = [&] {
    given = 0;
    aotc::DeviceOptions options;
    options.pipeline_cache = "pipelines.bin";
    const auto dev = MUST(open_device(options));
    const auto x = MUST(dev.zeros<float, 2>({1, 1}));
    CHECK(first::load(dev)->add(x, 3, x));
    CHECK(*x.to_vector() == Floats{3});
    return given != 0;
  };
  auto content = [] { return std::string(std::istreambuf_iterator<char>(std::ifstream("pipelines.bin").rdbuf()), {}); };
  CHECK(!reaches_driver());
  const std::string whole = content();
  CHECK(reaches_driver());

  std::vector<std::string> damaged = {"", whole.substr(0, 20), whole.substr(0, whole.size() - 1), whole + "x"};
  // The magic, size, checksum, vendor, device, driver version, pointer size, UUID, and the driver's data.
  for (size_t at : std::initializer_list<size_t>{0, 15, 16, 24, 28, 32, 36, 55, 56, whole.size() - 1})
    damaged.emplace_back(whole)[at] ^= 0x40;
  for (const std::string& each : damaged) {
    std::ofstream("pipelines.bin") << each;
    CHECK(!reaches_driver());
    CHECK(content() != each && content().substr(24, 32) == whole.substr(24, 32));
  }
  CHECK(reaches_driver());
}

// The wait cannot end until the other thread has launched.
CASE(a_waiting_thread_holds_up_no_other) {
  const auto x = MUST(dev.zeros<float, 2>({2, 2})), y = MUST(dev.zeros<float, 2>({1, 1}));
  for (auto wait : std::initializer_list<std::function<aotc::Status()>>{[&] { return dev.sync(); },
                                                                        [&] { return x.T()->to_vector().status(); }}) {
    CHECK(k.add(x, 1, x));
    std::atomic<bool> has_waited{false};
    watch::before = [&](const watch::Call& call) {
      if (blocks(call) && !has_waited.exchange(true)) std::thread([&] { CHECK(k.add(y, 1, y)); }).join();
      return watch::Fault::none;
    };
    CHECK(wait());
    watch::before = nullptr;
    CHECK(has_waited);
  }
  CHECK(*y.to_vector() == Floats{2});
}

CASE(threads_share_a_device) {
  const auto shared = MUST(dev.tensor<float, 2>({1, 4}, counting(4)));
  const auto amount = dev.param(1.0f);
  auto work = [&] {
    const auto x = MUST(dev.zeros<float, 2>({1, 4}));
    const auto graph = MUST(dev.record());
    for (int i = 0; i < 4; ++i) CHECK(k.add(x, amount, x));
    CHECK(graph.end());
    for (int round = 1; round <= 25; ++round) {
      amount.set(1);
      CHECK(dev.set_timing(round % 2));
      CHECK(graph.run());
      const auto sum = MUST(dev.mapped<float, 2>({1, 4}));
      CHECK(k.add(shared, float(round), sum));
      CHECK(MUST(sum.map())[3] == float(round + 3));
      CHECK(*x.slice(1, {{}, {}, -2})->to_vector() == Floats(2, float(4 * round)));
      CHECK(round % 5 ? dev.timings().status() : dev.sync());
    }
  };
  std::thread threads[4];
  for (std::thread& thread : threads) thread = std::thread(work);
  for (std::thread& thread : threads) thread.join();
}
