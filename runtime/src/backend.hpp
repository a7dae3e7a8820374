// The seam between the shared runtime and a driver. A back end allocates, copies, loads code,
// launches and waits; every check has been made before it is called.
//
// Calls are made under the device's lock and take effect in the order they are made. Work is
// numbered in batches: `last_use` is the batch that last touched a resource.
#pragma once

#include <memory>
#include <mutex>

#include "aotc/device.hpp"
#include "commands.hpp"

namespace aotc::detail {

class Script;

enum class Placement { device, staging };

struct FormatSupport {
  bool sampled = false, linear = false, writable = false;
};

struct DeviceInfo {
  std::string name;
  tables::Target target = tables::Target::spirv;
  Features features = 0;
  Limits limits;
  int index = 0;         // among the driver's devices, where DLPack needs it
  int64_t groups_x = 0;  // where x takes more than Limits::groups_per_axis
  int wave_size = 32;
  bool may_cap_loops = false;  // an older lavapipe ends a thread's loops after 65,535 turns in all
  bool has_labels = false;
  bool has_timestamps = true;
};

class Backend {
 public:
  Backend();
  virtual ~Backend() = default;  // waits for the device

  const DeviceInfo& info() const { return info_; }
  const Stats& stats() const { return stats_; }
  // Whether this process is a fork of the one that opened the device. No driver can be called then.
  bool is_inherited() const { return forks_before_ != forks_; }

  // For a call that failed after issuing part of its work, so that trying it again would do that part twice.
  Status lose_work(const Status& cause);
  // The same if the call ran out of memory, and has dispatched since the count was `dispatches`.
  Status whole_or_lost(int64_t dispatches, const Status& status) {
    return status.code() == Code::out_of_memory && stats_.dispatches != dispatches ? lose_work(status) : status;
  }
  const Status& lost_work() const { return lost_work_; }

  virtual Result<Memory*> create_buffer(int64_t size, Placement placement) = 0;
  // A buffer that kernels report faults to, and the host reads.
  virtual Result<Memory*> create_report(int64_t size) { return create_buffer(size, Placement::staging); }
  virtual FormatSupport format_support(Format format) const = 0;
  virtual Result<Memory*> create_image(int rank, const Box& box, Format format) = 0;  // of zeros
  // The object that a kernel takes for an image, on targets that pass them as parameters.
  virtual Result<uint64_t> image_handle(Memory&, const tables::Argument&) { return uint64_t(0); }
  virtual Result<Pipeline*> create_pipeline(const tables::Program& program) = 0;
  // A back end may leave compiling each form of a pipeline to its first dispatch. This does it now.
  virtual Status compile(Pipeline&, Form) { return {}; }
  // Refuses a program that has no code for this device and driver.
  virtual Status check_code(const tables::Program&) const { return {}; }
  // Gives up one hold. After the last, the resource is destroyed once the device is done with it.
  void release(Resource* resource) {
    if (--resource->holders == 0 && !is_inherited()) discard(resource);
  }

  // Each goes to the graph that this thread is recording, or else to the device.
  Status issue(const Command& command);
  Status fill(Memory& target, Extent words, uint32_t pattern);
  Status copy(Memory& source, Extent bytes, Memory& target, int64_t target_offset);
  Status copy_to_image(Memory& buffer, Extent bytes, Memory& image, const Box& box);
  Status copy_from_image(Memory& buffer, Extent bytes, Memory& image, const Box& box);
  Status dispatch(const Dispatch& dispatch) { return issue(dispatch); }

  void start_recording(Script& script) { scripts_.push_back(&script); }
  void stop_recording(Script& script);
  Script* script() const { return scripts_.empty() ? nullptr : script_of_thread(); }
  // Whether this thread's commands are being kept for later, in a graph or the app's command buffer.
  virtual bool is_recording() const { return script(); }
  // Whether the caller is capturing the stream into a CUDA graph of its own.
  virtual bool is_captured() { return false; }
  virtual Result<Replay*> bake(const Script& script) = 0;
  // False where the script's commands must be issued one by one instead.
  virtual Result<bool> replay(Replay& replay, const Script& script) = 0;

  // Null where the next launch cannot be timed. `spare` is one that has been read, if there is any.
  virtual Result<Stopwatch*> next_stopwatch(Stopwatch* spare) = 0;
  // Of one whose batch is over. No kernel name means that the launch never ran.
  virtual Result<Timing> read(Stopwatch& stopwatch) = 0;
  virtual Status save_pipeline_cache() { return {}; }

  // Starts all work so far and gives the number of its last batch.
  virtual Result<uint64_t> submit() = 0;
  // Whether the batch is known to be over. Starts nothing.
  virtual bool finished(uint64_t batch) = 0;
  // Starts the batch if need be. False when the time ran out. `lock` is given up while the thread sleeps.
  virtual Result<bool> wait(uint64_t batch, uint64_t timeout_ns, std::recursive_mutex* lock = nullptr) = 0;
  // Whether the host may touch the resource now, and be in program order.
  bool is_idle(const Resource& resource) { return resource.app_uses == 0 && finished(resource.last_use); }

  // CUDA alone has these; Device documents them.
  virtual Result<Memory*> borrow_buffer(const ForeignMemory&, int64_t) { return needs_cuda(); }
  virtual void* stream() const { return nullptr; }
  virtual Status set_stream(void*) { return needs_cuda(); }
  virtual Status hand_over(void*) { return needs_cuda(); }

 protected:
  static Status needs_cuda() { return {Code::unsupported, "streams and foreign memory need a CUDA device"}; }

  virtual Status run(const Command& command) = 0;
  virtual void discard(Resource* resource) = 0;

  DeviceInfo info_;
  Stats stats_;
  bool has_app_memory_ = false;

 private:
  Script* script_of_thread() const;

  static inline unsigned forks_ = 0;
  const unsigned forks_before_ = forks_;
  Status lost_work_;
  std::vector<Script*> scripts_;
};

// From 1. Unlike a std::thread::id, it never passes to a later thread.
uint64_t thread_number();

// Lets other threads use the device for a scope.
class Unlocked {
 public:
  explicit Unlocked(std::recursive_mutex* lock) : lock_(lock) {
    if (lock_) lock_->unlock();
  }
  Unlocked(const Unlocked&) = delete;
  ~Unlocked() {
    if (lock_) lock_->lock();
  }

 private:
  std::recursive_mutex* lock_;
};

// Refuses an image that the app has not handed over.
Status check_acquired(const Memory& memory);

Result<std::unique_ptr<Backend>> open_vulkan(const DeviceOptions& options);
Result<std::unique_ptr<Backend>> open_cuda(const DeviceOptions& options);

}  // namespace aotc::detail
