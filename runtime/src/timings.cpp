#include "timings.hpp"

#include <utility>

#include "device_state.hpp"
#include "message.hpp"

namespace aotc {

using namespace detail;

Timings::~Timings() {
  for (const auto* list : {&running_, &spare_})
    for (Stopwatch* stopwatch : *list) backend_.release(stopwatch);
}

Status Timings::issue(Mark mark) {
  if (mark.is_end) {
    mark.stopwatch = std::exchange(open_, nullptr);
    const Status status = backend_.issue(mark);
    if (!status.ok() && mark.stopwatch) mark.stopwatch->kernel.clear();
    return status;
  }
  open_ = nullptr;
  if (is_on && !backend_.script()) {
    if (spare_.empty()) AOTC_TRY(collect());
    AOTC_ASSIGN(next, backend_.next_stopwatch(spare_.empty() ? nullptr : spare_.back()));
    if (next) {
      if (!spare_.empty()) spare_.pop_back();
      running_.push_back(next);
      next->kernel.clear();
    }
    mark.stopwatch = next;
  }
  AOTC_TRY(backend_.issue(mark));
  if ((open_ = mark.stopwatch)) open_->kernel = mark.kernel;
  return {};
}

// In the order of issue, so it stops at the first that is not over.
Status Timings::collect() {
  Status status;
  auto next = running_.begin();
  for (; status.ok() && next != running_.end() && backend_.is_idle(**next); ++next) {
    spare_.push_back(*next);
    if ((*next)->kernel.empty()) continue;
    auto timing = backend_.read(**next);
    status = timing.status();
    if (!timing->kernel.empty()) results_.push_back(*std::move(timing));
  }
  running_.erase(running_.begin(), next);
  return status;
}

Result<std::vector<Timing>> Timings::take() {
  AOTC_TRY(collect());
  return std::exchange(results_, {});
}

Status Device::set_timing(bool is_on) const {
  if (!state_) return empty_handle("device");
  AOTC_LOCK(*state_);
  if (is_on && !state_->backend->info().has_timestamps)
    return fail(Code::unsupported, {"the queue of ", name(), " has no timestamps"});
  state_->timings.is_on = is_on;
  return {};
}

Result<std::vector<Timing>> Device::timings() const {
  if (!state_) return empty_handle("device");
  AOTC_LOCK(*state_);
  return state_->timings.take();
}

}  // namespace aotc
