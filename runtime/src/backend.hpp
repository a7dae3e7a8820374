// The seam between the shared runtime and a driver. A back end allocates, copies, loads code,
// launches and waits; every check has been made before it is called.
//
// Calls are made under the device's lock and take effect in the order they are made. Work is
// numbered in batches: `last_use` is the batch that last touched a resource.
#pragma once

#include <memory>
#include <mutex>
#include <variant>

#include "aotc/device.hpp"
#include "aotc/tables.hpp"
#include "layout.hpp"

namespace aotc::detail {

// A back end derives its own buffers, images and pipelines from these.
struct Resource {
  virtual ~Resource() = default;
  uint64_t last_use = 0;
  int64_t footprint = 0;   // bytes of device memory
  int holders = 1;         // its creator, and each graph or recording that uses it
  int app_uses = 0;        // recordings in the app's command buffers, whose progress only the app knows
  uint64_t last_loan = 0;  // see vulkan::Loan
  // On CUDA, memory that only later work on the stream can touch again goes at once, and memory made during
  // the caller's capture stays, as their graph may use it at any time.
  enum class Disposal : uint8_t { after_use, at_once, at_close } disposal = Disposal::after_use;
};

// A buffer or an image. A buffer starts at a multiple of Limits::offset_alignment, and is padded
// to whole words and never empty.
struct Memory : Resource {
  char* host = nullptr;  // where the host can reach a buffer, if it can
  uint64_t address = 0;  // a buffer's device pointer, on targets whose kernels take pointers

  // Only the app's own buffers and images are restricted, by their usage flags.
  struct Refusals {
    const char *kernel_read = nullptr, *kernel_write = nullptr, *copy_from = nullptr, *copy_to = nullptr;
  } missing_usage;
  bool is_with_app = false;  // an image outside acquire() and release()
};

struct Pipeline : Resource {
  const tables::Program* program = nullptr;
};

// Times one launch on the device.
struct Stopwatch : Resource {
  std::string kernel;
};

// A graph in the driver's own form.
struct Replay : Resource {};
class Script;

enum class Placement { device, staging };

// Texels, as x, y, z.
struct Box {
  uint32_t offset[3] = {0, 0, 0};
  uint32_t size[3] = {1, 1, 1};
};

struct FormatSupport {
  bool sampled = false, linear = false, writable = false;
};

// What one table argument reaches. `memory` is null for a value.
struct Use {
  Memory* memory;
  Extent bytes;  // of a buffer
  bool written;
};

// Of a pipeline; forms.hpp says which launches each one suits.
enum class Form : uint32_t { general, fast, all_gradients };

struct Dispatch {
  Pipeline* pipeline;
  Span<Use> uses;  // by argument
  const char* parameters;
  const uint32_t* workgroup;
  uint32_t groups[3];
  Form form;
  Use indirect = {};  // three words that replace `groups`, which then bounds them
};

struct Transfer {
  enum class Kind { fill, copy, to_image, from_image } kind;
  Use source, target;  // a buffer holds a box's texels densely
  uint32_t pattern = 0;
  Box box = {};
};

// Comes before and after a launch, for labels and timing.
struct Mark {
  const char* kernel = nullptr;
  bool is_end = false;
  Stopwatch* stopwatch = nullptr;
};

using Command = std::variant<Mark, Transfer, Dispatch>;

template <class Visit> void for_each_use(const Command& command, Visit visit) {
  auto if_used = [&](const Use& use) {
    if (use.memory) visit(use);
  };
  if (const auto* transfer = std::get_if<Transfer>(&command)) {
    if_used(transfer->source);
    if_used(transfer->target);
  } else if (const auto* dispatch = std::get_if<Dispatch>(&command)) {
    for (const Use& use : dispatch->uses) if_used(use);
    if_used(dispatch->indirect);
  }
}

struct DeviceInfo {
  std::string name;
  tables::Target target = tables::Target::spirv;
  Features features = 0;
  Limits limits;
  int index = 0;         // among the driver's devices, where DLPack needs it
  int64_t groups_x = 0;  // where x takes more than Limits::groups_per_axis
  bool has_labels = false;
  bool has_timestamps = true;
};

class Backend {
 public:
  virtual ~Backend() = default;  // waits for the device

  const DeviceInfo& info() const { return info_; }
  const Stats& stats() const { return stats_; }

  virtual Result<Memory*> create_buffer(int64_t size, Placement placement) = 0;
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
    if (--resource->holders == 0) discard(resource);
  }

  // Each goes to the graph that this thread is recording, or else to the device.
  Status issue(const Command& command);
  Status fill(Memory& target, Extent words, uint32_t pattern);
  Status copy(Memory& source, Extent bytes, Memory& target, int64_t target_offset);
  Status copy_to_image(Memory& buffer, Extent bytes, Memory& image, const Box& box);
  Status copy_from_image(Memory& buffer, Extent bytes, Memory& image, const Box& box);
  Status dispatch(const Dispatch& dispatch) { return issue(dispatch); }

  void start_recording(Script& script) { scripts_.push_back(&script); }
  bool stop_recording(Script& script);  // false if it was not
  Script* script() const { return scripts_.empty() ? nullptr : script_of_thread(); }
  // Whether this thread's commands are being kept for later, in a graph or the app's command buffer.
  virtual bool is_recording() const { return script(); }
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

  std::vector<Script*> scripts_;
};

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
