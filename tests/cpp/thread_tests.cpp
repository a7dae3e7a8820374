// Threads on one device. These also run under the thread sanitizer, with the kernels of races.yaml.
#include <atomic>
#include <thread>

#include "cases.hpp"
#include "watch.hpp"

// The wait cannot end until the other thread has launched.
CASE(a_waiting_thread_holds_up_no_other) {
  const auto x = MUST(dev.zeros<float, 2>({2, 2})), y = MUST(dev.zeros<float, 2>({1, 1}));
  for (auto wait : std::initializer_list<std::function<aotc::Status()>>{[&] { return dev.sync(); },
                                                                        [&] { return x.T()->to_vector().status(); }}) {
    CHECK(k.add(x, 1, x));
    std::atomic<bool> has_waited{false};
    watch::before = [&](const watch::Call& call) {
      if (watch::blocks(call) && !has_waited.exchange(true)) std::thread([&] { CHECK(k.add(y, 1, y)); }).join();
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
