// What the public handles point to.
#pragma once

#include <mutex>
#include <utility>

#include "backend.hpp"
#include "faults.hpp"
#include "script.hpp"
#include "timings.hpp"

namespace aotc::detail {

struct DeviceState {
  DeviceState(std::unique_ptr<Backend> opened, const Limits& caps);
  ~DeviceState();

  // Waits for a batch, and fails if a kernel has reported a fault.
  Result<bool> wait(uint64_t batch, uint64_t timeout_ns);
  Status take_faults();
  // Refuses what cannot keep program order while this thread's work is being recorded.
  Status check_not_recording(const char* action);

  // Recursive because dropping a temporary inside a locked call releases its memory.
  std::recursive_mutex mutex;
  std::unique_ptr<Backend> backend;
  Faults faults{*backend};
  Timings timings{*backend};
  Limits limits;                     // the device's, held to the options
  int64_t most_groups[3];            // in one dispatch, by axis
  Pipeline* copy_pipelines[3] = {};  // by unit: 1, 2 and 4 bytes
  Pipeline* sizing_pipeline = nullptr;
};

// In a forked child, the mutex may be held by a thread that is not there.
class Lock {
 public:
  explicit Lock(DeviceState& device) : mutex_(device.backend->is_inherited() ? nullptr : &device.mutex) {
    if (mutex_) mutex_->lock();
  }
  Lock(const Lock&) = delete;
  ~Lock() {
    if (mutex_) mutex_->unlock();
  }
  bool is_held() const { return mutex_; }

 private:
  std::recursive_mutex* mutex_;
};

Status refuse_inherited();

// Locks the device for the scope, or returns from the caller with the reason that it cannot be used.
#define AOTC_LOCK(device)                  \
  const ::aotc::detail::Lock lock(device); \
  if (!lock.is_held()) return ::aotc::detail::refuse_inherited()

struct Storage {
  Storage(std::shared_ptr<DeviceState> owner, Memory* allocated, int64_t bytes)
      : device(std::move(owner)), memory(allocated), size(bytes) {}
  Storage(const Storage&) = delete;
  ~Storage();

  std::shared_ptr<DeviceState> device;
  Memory* memory;
  int64_t size;  // bytes that views may reach
  bool is_read_only = false;
  bool is_mapped = false;
  bool is_private_copy = false;  // of an argument, for the launch that is being issued to write
  uint64_t blank_in = 0;         // the serial of the recording that it was made in, until it gets its first contents
};

// Runs `write`, which takes its data from the host. Memory made in a graph gets its first contents now as well as on
// each run, so that it holds no garbage until then.
template <class Write> Status from_host(Storage& storage, Write write) {
  AOTC_LOCK(*storage.device);
  Backend& backend = *storage.device->backend;
  if (Script* script = backend.script(); script && script->serial == std::exchange(storage.blank_in, 0)) {
    backend.stop_recording(*script);
    const Status now = write();
    backend.start_recording(*script);
    if (!now.ok()) return now;
  }
  return write();
}

// Whether they are one storage, or reach the same memory, as borrowed ones can. Either may be null.
inline bool shares_memory(const Storage* a, const Storage* b) {
  if (a == b || !a || !b) return a == b;
  const uint64_t first = a->memory->address, second = b->memory->address;
  return first && first < second + uint64_t(b->size) && second < first + uint64_t(a->size);
}

// The layout with its offset counted from an origin that is common to all storages that share memory.
inline Layout absolute_layout(const View& view) {
  Layout layout = view.layout();
  layout.offset += int64_t(view.storage()->memory->address);
  return layout;
}

Result<Device> open_device(Result<std::unique_ptr<Backend>> backend, const DeviceOptions& options);

Status check_texture_shape(const Device& device, Dims shape, Format format);
Status check_writable(const Storage& storage);

Result<View> allocate(const std::shared_ptr<DeviceState>& device, const DType& dtype, Dims shape, Placement placement);
// New host-visible memory holding a copy of `host`.
Result<View> stage(const std::shared_ptr<DeviceState>& device, const DType& dtype, Dims shape, const void* host,
                   size_t size);
// Refuses host memory that is not exactly as large as the elements of `layout`.
Status check_host_size(const Layout& layout, size_t size);
// Refuses a copy between views that differ in device, dtype or shape.
Status check_copy(const Storage* from, const Layout& source, const Storage* to, const Layout& target);

}  // namespace aotc::detail
