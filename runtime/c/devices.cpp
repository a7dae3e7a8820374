// Errors, dtypes, devices and graphs for C.
#include "handles.hpp"

using namespace aotc;
using namespace aotc::c;

static_assert(AOTC_IO_ERROR == int(Code::io_error) && AOTC_FORMAT_VERSION == tables::kFormatVersion);

namespace {
thread_local std::string last_message;
}

aotc_code c::report(const Status& status) {
  if (!status.ok()) last_message = status.message();
  return aotc_code(status.code());
}

Status c::null(const char* what) { return fail(Code::invalid_argument, {"the ", what, " is NULL"}); }

Result<DeviceOptions> c::to_options(const aotc_options* given) {
  DeviceOptions options;
  if (!given) return options;
  if (given->index) options.index = *given->index;
  if (given->pipeline_cache) options.pipeline_cache = given->pipeline_cache;
  options.stream = given->stream;
  options.labels = given->labels;
  if (!given->profile) return options;
  if (const Profile* found = profiles::find(given->profile)) options.profile = *found;
  if (!options.profile.name)
    return fail(Code::invalid_argument, {"there is no built-in profile '", given->profile, "'"});
  return options;
}

const char* aotc_message() { return last_message.c_str(); }

aotc_half aotc_to_half(float value) { return {half(value).bits}; }

float aotc_from_half(aotc_half value) {
  half number;
  number.bits = value.bits;
  return number;
}

const aotc_dtype* aotc_scalar(const char* name) {
  for (const DType* dtype : dtypes::scalars)
    if (name && std::string_view(name) == dtype->name) return reinterpret_cast<const aotc_dtype*>(dtype);
  return nullptr;
}

aotc_code aotc_device_open(const aotc_options* given, aotc_device** device) {
  return give(device, [&]() -> Result<Device> {
    AOTC_ASSIGN(options, to_options(given));
    return given && given->backend ? Device::open(given->backend, options) : Device::best(options);
  });
}

void aotc_device_drop(aotc_device* device) { delete device; }
const char* aotc_device_name(const aotc_device* device) { return device ? device->name.c_str() : ""; }
aotc_code aotc_device_sync(const aotc_device* device) { return report(value_of(device).sync()); }

aotc_code aotc_device_submit(const aotc_device* device, uint64_t* fence) {
  const auto submitted = value_of(device).submit();
  if (fence) *fence = submitted->serial();
  return report(submitted.status());
}

aotc_code aotc_device_wait(const aotc_device* device, uint64_t fence, uint64_t timeout_ns, bool* is_done) {
  const std::chrono::nanoseconds timeout(std::min<uint64_t>(timeout_ns, INT64_MAX));
  return give_value(is_done, Fence(value_of(device).state(), fence).wait(timeout));
}

aotc_code aotc_device_set_stream(const aotc_device* device, void* stream) {
  return report(value_of(device).set_stream(stream));
}
aotc_code aotc_device_hand_over(const aotc_device* device, void* stream) {
  return report(value_of(device).hand_over(stream));
}
aotc_code aotc_device_save_pipeline_cache(const aotc_device* device) {
  return report(value_of(device).save_pipeline_cache());
}
aotc_code aotc_device_set_timing(const aotc_device* device, bool is_on) {
  return report(value_of(device).set_timing(is_on));
}

aotc_code aotc_device_timings(const aotc_device* device, void (*visit)(void*, const char*, int64_t, int64_t),
                              void* user) {
  if (!visit) return report(null("function"));
  const auto timings = value_of(device).timings();
  for (const Timing& each : *timings) visit(user, each.kernel.c_str(), each.start_ns, each.duration_ns);
  return report(timings.status());
}

aotc_code aotc_graph_record(const aotc_device* device, aotc_graph** graph) {
  return give(graph, [&] { return value_of(device).record(); });
}
aotc_code aotc_graph_end(const aotc_graph* graph) { return report(value_of(graph).end()); }
aotc_code aotc_graph_run(const aotc_graph* graph) { return report(value_of(graph).run()); }
void aotc_graph_drop(aotc_graph* graph) { delete graph; }
