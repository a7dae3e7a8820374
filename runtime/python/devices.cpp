#include "dlpack.hpp"

namespace aotc::python {
namespace {

Limits to_limits(nb::dict given) {
  Limits limits;
  for (auto [key, value] : given) {
    const std::string name = nb::str(key).c_str();
    const auto* limit = std::find_if(std::begin(kLimitNames), std::end(kLimitNames),
                                     [&](const auto& each) { return name == each.name; });
    if (limit == std::end(kLimitNames))
      raise(Code::invalid_argument, "'" + name + "' is not a limit; Device().limits lists them");
    limits.*limit->member = to_integer(value);
  }
  return limits;
}

FormatSet to_formats(nb::handle names) {
  FormatSet set = 0;
  for (nb::handle name : names) set |= format_set({to_format(nb::str(name).c_str())});
  return set;
}

// The name stays the Python object's.
Profile to_profile(nb::handle given) {
  return {nb::cast<const char*>(given.attr("name")), to_features(given.attr("features")),
          to_limits(nb::dict(given.attr("limits"))), to_formats(given.attr("writable_formats")),
          to_formats(given.attr("linear_formats"))};
}

DeviceOptions to_options(int index, nb::handle features, nb::dict limits, bool staging) {
  DeviceOptions options;
  options.index = index;
  options.staging = staging;
  if (!features.is_none()) options.features = to_features(features);
  options.limits = to_limits(limits);
  return options;
}

void* to_stream(nb::handle handle) {
  const int64_t number = to_integer(handle);
  if (number < 0) raise(Code::invalid_argument, "a stream is a CUstream as a number, got " + std::to_string(number));
  return reinterpret_cast<void*>(uintptr_t(number));
}

}  // namespace

void bind_devices(nb::module_& module) {
  nb::class_<Fence>(module, "Fence", "Marks the work issued before Device.submit().")
      .def("done", [](const Fence& fence) { return check(fence.done()); })
      .def(
          "wait",
          [](const Fence& fence, std::optional<double> seconds) {
            using std::chrono::nanoseconds;
            const nanoseconds timeout =
                seconds && *seconds < 1e9 ? nanoseconds(int64_t(std::max(*seconds, 0.0) * 1e9)) : nanoseconds::max();
            return check(without_gil([&] { return fence.wait(timeout); }));
          },
          "timeout"_a = nb::none());

  nb::class_<Device>(module, "Device")
      .def(
          "__init__",
          [](Device* self, std::optional<std::string> backend, int index, nb::handle features, nb::dict limits,
             bool staging, nb::handle stream, nb::handle profile, nb::bytes pipeline_cache, bool labels) {
            DeviceOptions options = to_options(index, features, limits, staging);
            options.stream = to_stream(stream);
            if (!profile.is_none()) options.profile = to_profile(profile);
            options.pipeline_cache = pipeline_cache.c_str();
            options.labels = labels;
            new (self) Device(check(backend ? Device::open(*backend, options) : Device::best(options)));
          },
          "backend"_a.none(), "index"_a, "features"_a.none(), "limits"_a, "staging"_a, "stream"_a.none(),
          "profile"_a.none(), "pipeline_cache"_a, "labels"_a)
      .def_prop_ro("backend", [](const Device& device) { return device.is_cuda() ? "cuda" : "vulkan"; })
      .def_prop_ro("_cuda_ordinal", &Device::cuda_ordinal)
      .def_prop_rw(
          "stream", [](const Device& device) { return reinterpret_cast<uintptr_t>(device.stream()); },
          [](const Device& device, nb::handle stream) { check(device.set_stream(to_stream(stream))); })
      .def_prop_ro("name", &Device::name)
      .def_prop_ro("features",
                   [](const Device& device) {
                     nb::list names;
                     for (size_t bit = 0; bit < std::size(feature::names); ++bit)
                       if (device.features() >> bit & 1) names.append(feature::names[bit]);
                     return names;
                   })
      .def_prop_ro("limits",
                   [](const Device& device) {
                     nb::dict limits;
                     for (const auto& limit : kLimitNames) limits[limit.name] = device.limits().*limit.member;
                     return limits;
                   })
      .def("stats",
           [](const Device& device) {
             const Stats stats = device.stats();
             nb::dict counts;
             counts["dispatches"] = stats.dispatches;
             counts["barriers"] = stats.barriers;
             counts["submissions"] = stats.submissions;
             counts["pipelines"] = stats.pipelines;
             counts["compilations"] = stats.compilations;
             counts["allocations"] = stats.allocations;
             counts["waits"] = stats.waits;
             counts["live_allocations"] = stats.live_allocations;
             counts["live_bytes"] = stats.live_bytes;
             return counts;
           })
      .def("submit", [](const Device& device) { return check(without_gil([&] { return device.submit(); })); })
      .def("sync",
           [](const Device& device) {
             check(without_gil([&] { return device.sync(); }));
             return_borrowed_memory();
           })
      .def_prop_ro("is_recording", &Device::is_recording)
      .def("_record", [](const Device& device) { return check(device.record()); })
      .def("save_pipeline_cache", [](const Device& device) { check(device.save_pipeline_cache()); })
      .def(
          "set_timing", [](const Device& device, bool is_on) { check(device.set_timing(is_on)); }, "is_on"_a)
      .def("_timings",
           [](const Device& device) {
             nb::list rows;
             for (const Timing& each : check(device.timings()))
               rows.append(nb::make_tuple(each.kernel, each.start_ns, each.duration_ns));
             return rows;
           })
      .def(
          "_allocate_mapped",
          [](const Device& device, nb::handle shape, nb::handle dtype) {
            return check(device.allocate_mapped(to_dtype(dtype), to_integers(shape)));
          },
          "shape"_a.none(), "dtype"_a.none())
      .def(
          "_allocate",
          [](const Device& device, nb::handle shape, nb::handle dtype, bool zeroed) {
            return check(device.allocate(to_dtype(dtype), to_integers(shape), zeroed));
          },
          "shape"_a.none(), "dtype"_a.none(), "zeroed"_a)
      .def("_allocate_texture",
           [](const Device& device, nb::handle shape, std::string_view format) {
             return check(device.allocate_texture(to_integers(shape), to_format(format)));
           })
      .def("_allocate_texture_tensor",
           [](const Device& device, nb::handle shape, nb::handle dtype, nb::handle packed_dim) {
             return check(device.allocate_texture_view(to_dtype(dtype), to_integers(shape), to_dimension(packed_dim)));
           });
}

}  // namespace aotc::python
