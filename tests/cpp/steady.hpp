// A frame's worth of every kind of work, and the proof that a steady one stalls on nothing.
#pragma once

#include "cases.hpp"
#include "watch.hpp"

// Each frame uploads its number, and reads back what the frame two before it made of its own.
class Simulation {
 public:
  Simulation(const aotc::Device& dev, const first::Kernels& k) : k_(k) {
    CHECK(k.prepare());
    x_ = MUST(dev.zeros<float, 2>({4, 2}));
    one_ = MUST(dev.zeros<float, 4>({1, 1, 1, 1}));
    other_ = MUST(dev.zeros<float, 4>({1, 1, 1, 1}));
    count_ = MUST(dev.zeros<uint32_t, 0>({}));
    for (int slot = 0; slot < 2; ++slot) {
      uploads_[slot] = MUST(dev.mapped<float, 2>({4, 2}));
      downloads_[slot] = MUST(dev.mapped<float, 2>({2, 4}));
    }
    graph_ = MUST(dev.record());
    for (int i = 0; i < 4; ++i) CHECK(k.add(x_, 1, x_));
    CHECK(k.add(x_, amount_, x_));
    CHECK(graph_.end());
  }

  void step(int number) {
    const auto &upload = uploads_[number % 2], &download = downloads_[number % 2];
    const auto earlier = float(number - 2);
    if (number >= 2) CHECK(MUST(download.map())[0] == 3 * earlier + 5 && MUST(download.map())[3] == 3 * earlier + 4);
    std::fill_n(MUST(upload.map()), 8, float(number));
    amount_.set(float(2 * number));
    CHECK(x_.copy_from(upload));
    CHECK(graph_.run());
    CHECK(count_.fill(uint32_t(1 + number % 3)));
    CHECK(k_.counted(count_, *x_.select(1, 0)));
    for (int i = 0; i < 10; ++i) CHECK(k_.four(one_, one_, one_, other_));
    CHECK(other_.select(0, 0)->fill(0.5f));
    CHECK(download.copy_from(*x_.T()));
  }

 private:
  first::Kernels k_;
  aotc::Tensor<float, 2> x_, uploads_[2], downloads_[2];
  aotc::Tensor<float, 4> one_, other_;
  aotc::Tensor<uint32_t, 0> count_;
  aotc::Param<float> amount_;
  aotc::Graph graph_;
};

inline bool blocks(const watch::Call& call) {
  return (call.name == "vkWaitForFences" && call.arguments[4] != 0) || call.name.find("Synchronize") != call.name.npos;
}

// Nothing is compiled even in the first frame. Pools settle within a few.
template <class Frame> void check_steady(Frame frame, bool may_poll) {
  constexpr int kWarmUp = 4, kFrames = 80;
  int number = 0;
  watch::before = [&](const watch::Call& call) {
    const bool compiles = call.name == "vkCreateComputePipelines" || call.name == "cuModuleLoadData";
    const bool polls = call.name == "vkWaitForFences" || call.name == "vkQueueSubmit";
    if (compiles || blocks(call) || (number >= kWarmUp && (watch::creates(call.name) || (polls && !may_poll))))
      check(false, (std::string(call.name) + " in frame " + std::to_string(number)).c_str(), __FILE__, __LINE__);
    return watch::Fault::none;
  };
  while (number < kWarmUp) frame(number), ++number;
  const long allocations = watch::heap_allocations();
  while (number < kFrames) frame(number), ++number;
  CHECK(watch::heap_allocations() == allocations);
  watch::before = nullptr;
}
