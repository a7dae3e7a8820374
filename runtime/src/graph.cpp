#include "aotc/graph.hpp"

#include <cstring>

#include "device_state.hpp"
#include "message.hpp"
#include "script.hpp"

namespace aotc {

using namespace detail;

struct detail::GraphState {
  explicit GraphState(std::shared_ptr<DeviceState> owner) : device(std::move(owner)), script(*device->backend) {}
  ~GraphState() {
    const Lock lock(*device);
    device->backend->stop_recording(script);
    if (replay) device->backend->release(replay);
    script.clear();
  }

  std::shared_ptr<DeviceState> device;
  Script script;
  Replay* replay = nullptr;
};

AnyParam::AnyParam(const void* value, size_t size) : state_(std::make_shared<ParamState>()) {
  state_->bytes.resize(size);
  set(value);
}

size_t AnyParam::size() const { return state_ ? state_->bytes.size() : 0; }

void AnyParam::set(const void* value) const {
  if (!size()) return;
  const std::lock_guard lock(state_->mutex);
  std::memcpy(state_->bytes.data(), value, size());
  ++state_->version;
}

void AnyParam::get(void* value) const {
  if (!size()) return;
  const std::lock_guard lock(state_->mutex);
  std::memcpy(value, state_->bytes.data(), size());
}

Result<Graph> Device::record() const {
  if (!state_) return empty_handle("device");
  AOTC_LOCK(*state_);
  if (state_->backend->script())
    return fail(Code::invalid_argument, {"record: this thread is already recording a graph; end that first"});
  auto graph = std::make_shared<GraphState>(state_);
  state_->backend->start_recording(graph->script);
  return Graph(std::move(graph));
}

bool Device::is_recording() const {
  if (!state_) return false;
  const Lock lock(*state_);
  return state_->backend->is_recording();
}

Status Graph::end() const {
  if (!state_) return empty_handle("graph");
  Backend& backend = *state_->device->backend;
  AOTC_LOCK(*state_->device);
  if (state_->replay) return {Code::invalid_argument, "end: the graph is not being recorded"};
  backend.stop_recording(state_->script);
  AOTC_ASSIGN(replay, backend.bake(state_->script));
  state_->replay = replay;
  return {};
}

Status Graph::run() const {
  if (!state_) return empty_handle("graph");
  DeviceState& device = *state_->device;
  Script& script = state_->script;
  AOTC_LOCK(device);
  if (!state_->replay) return {Code::invalid_argument, "run: the graph's recording has not ended, or failed"};
  if (Script* outer = device.backend->script()) {
    outer->append(script);
    return {};
  }
  for (const Memory* memory : script.memories()) AOTC_TRY(check_acquired(*memory));
  script.refresh();
  if (!device.timings.is_on) {
    AOTC_ASSIGN(is_done, device.backend->replay(*state_->replay, script));
    if (is_done) return {};
  }
  bool has_begun = false;
  for (const Step& step : script.steps()) {
    const auto* mark = std::get_if<Mark>(&step.command);
    const Status status = mark ? device.timings.issue(*mark) : device.backend->issue(step.command);
    if (!status.ok()) return has_begun ? device.backend->lose_work(status) : status;
    has_begun |= !mark;
  }
  return {};
}

}  // namespace aotc
