// Fails each driver call in turn. The error must come back, a retry must work or say why not, and nothing may leak.
#include <algorithm>
#include <set>

#include "cases.hpp"
#include "watch.hpp"

namespace {

using aotc::Code;
using watch::Fault;

template <class T> aotc::Status into(T& target, aotc::Result<T> result) {
  if (result) target = *result;
  return result.status();
}

// A step that failed can be repeated. False when one failed twice, as all do once work has been lost.
bool run_steps(Code expected) {
  aotc::DeviceOptions options;
  options.staging = true;
  options.limits.groups_per_axis = 1;
  options.pipeline_cache = "pipelines.bin";
  aotc::Device dev;
  first::Kernels k;
  aotc::Tensor<float, 2> x, y, split;
  aotc::Tensor<float, 4> one, other;
  aotc::Tensor<uint32_t, 0> count;
  aotc::RWTexture<2> source, target;
  aotc::Graph graph;
  aotc::Param<float> amount;
  Floats result, split_result;
  std::vector<uint8_t> texels;
  const uint8_t pixel[] = {1, 2, 3, 4};
  auto record = [&] {
    graph = {};
    auto recording = dev.record();
    aotc::Status status = recording.status();
    for (int i = 0; i < 3 && status.ok(); ++i) status = k.add(x, amount, x);
    if (status.ok()) status = y.copy_from(x);
    if (status.ok()) status = k.counted(count, *y.select(0, 0));
    if (status.ok() && !recording->end().ok()) status = recording->end();
    graph = *recording;
    if (!status.ok()) graph = {};
    return status;
  };
  const std::function<aotc::Status()> steps[] = {
      [&] { return into(dev, open_device(options)); },
      [&] { return into(k, first::load(dev)); },
      [&] { return into(x, dev.tensor<float, 2>({1, 3}, counting(3))); },
      [&] { return into(y, dev.mapped<float, 2>({1, 3})); },
      [&] { return into(one, dev.zeros<float, 4>({1, 1, 1, 1})); },
      [&] { return into(other, dev.zeros<float, 4>({1, 1, 1, 1})); },
      [&] { return into(count, dev.tensor<uint32_t, 0>({}, std::vector<uint32_t>{2})); },
      [&] { return into(source, dev.texture<2>({1, 1}, aotc::Format::rgba8, pixel, 4)); },
      [&] { return into(target, dev.texture<2>({1, 1}, aotc::Format::rgba8)); },
      [&] { return dev.set_timing(true); },
      [&] { return k.four(one, one, one, other); },
      [&] { return dev.set_timing(false); },
      [&] { return k.copy(source, target); },
      [&] { return into(split, dev.zeros<float, 2>({1, 20})); },
      [&] { return k.add(split, 1, split); },
      [&] { return into(split_result, split.to_vector()); },
      record,
      [&] { return amount.set(10), graph.run(); },
      [&] { return into(texels, target.to_vector<uint8_t>()); },
      [&] { return into(result, y.to_vector()); },
      [&] { return dev.timings().status(); },
      [&] { return dev.save_pipeline_cache(); },
  };
  for (const auto& step : steps) {
    const aotc::Status status = step();
    if (status.ok()) continue;
    check(status.code() == expected, status.message().c_str(), __FILE__, __LINE__);
    if (const aotc::Status again = step(); !again.ok()) {
      check(again.code() == expected, again.message().c_str(), __FILE__, __LINE__);
      CHECK(!dev.state() || dev.sync().code() == expected);
      return false;
    }
  }
  CHECK(result == Floats{31, 32, 32} && texels == std::vector<uint8_t>(pixel, pixel + 4));
  CHECK(split_result == Floats(20, 1));
  return true;
}

bool has(std::string_view name, std::initializer_list<std::string_view> parts) {
  return std::any_of(parts.begin(), parts.end(), [&](auto part) { return name.find(part) != name.npos; });
}

// Calls that only give something back, or only answer a question, have no such errors.
bool can_run_out(const watch::Call& call) {
  if (call.name[0] == 'v') return call.can_fail;
  return watch::creates(call.name) || has(call.name, {"Retain", "Launch", "Async", "Record", "BeginCapture",
                                                      "SetParams", "GetFunction", "DevicePointer"});
}

bool can_lose(const watch::Call& call) {
  return has(call.name, {"vkQueueSubmit", "vkWaitForFences", "vkCreateDevice", "Launch", "Async", "Synchronize",
                         "Query", "Record", "Elapsed"});
}

void fail_each_call(Fault fault, Code expected, bool (*can_fail)(const watch::Call&), size_t fewest) {
  std::set<std::string_view> failed;
  int recovered = 0;
  for (int doomed = 0, seen = 1; doomed <= seen; ++doomed) {
    seen = 0;
    watch::before = [&](const watch::Call& call) {
      if (!can_fail(call)) return Fault::none;
      if (seen == doomed) failed.insert(call.name);
      return seen++ == doomed || (fault == Fault::lost && seen > doomed) ? fault : Fault::none;
    };
    const long blocks = watch::live_heap_blocks();
    recovered += run_steps(expected);
    const bool is_clean = watch::live_objects() == 0 && watch::live_heap_blocks() == blocks;
    check(is_clean, ("a leak after call " + std::to_string(doomed)).c_str(), __FILE__, __LINE__);
  }
  watch::before = nullptr;
  CHECK(failed.size() >= fewest && recovered > 0);
}

}  // namespace

OWN_CASE(each_call_runs_out_of_memory) { fail_each_call(Fault::out_of_memory, Code::out_of_memory, can_run_out, 15); }
OWN_CASE(each_call_loses_the_device) { fail_each_call(Fault::lost, Code::device_lost, can_lose, 3); }
