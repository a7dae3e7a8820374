// The seam between the shared runtime and a driver. A back end allocates, copies, loads code,
// launches and waits; every check has been made before it is called.
//
// Calls are made under the device's lock and take effect in the order they are made. Work is
// numbered in batches: `last_use` is the batch that last touched a resource.
#pragma once

#include <memory>

#include "aotc/device.hpp"
#include "aotc/tables.hpp"
#include "layout.hpp"

namespace aotc::detail {

// A back end derives its own buffers, images and pipelines from these.
struct Resource {
  virtual ~Resource() = default;
  uint64_t last_use = 0;
};

// A buffer or an image. A buffer starts at a multiple of Limits::offset_alignment, and is padded
// to whole words and never empty.
struct Memory : Resource {
  char* host = nullptr;  // where the host can reach a buffer, if it can
  uint64_t address = 0;  // a buffer's device pointer, on targets whose kernels take pointers
};

struct Pipeline : Resource {};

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
};

struct DeviceInfo {
  std::string name;
  tables::Target target = tables::Target::spirv;
  Features features = 0;
  Limits limits;
  int index = 0;         // among the driver's devices, where DLPack needs it
  int64_t groups_x = 0;  // where x takes more than Limits::groups_per_axis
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
  // These destroy the resource once the device is done with it.
  virtual void release(Memory* memory) = 0;
  virtual void release(Pipeline* pipeline) = 0;

  virtual Status fill(Memory& target, Extent words, uint32_t pattern) = 0;
  virtual Status copy(Memory& source, Extent bytes, Memory& target, int64_t target_offset) = 0;
  // The buffer holds the box's texels densely.
  virtual Status copy_to_image(Memory& buffer, Extent bytes, Memory& image, const Box& box) = 0;
  virtual Status copy_from_image(Memory& buffer, Extent bytes, Memory& image, const Box& box) = 0;
  virtual Status dispatch(const Dispatch& dispatch) = 0;

  // Starts all work so far and gives the number of its last batch.
  virtual Result<uint64_t> submit() = 0;
  // Whether the batch is known to be over. Starts nothing.
  virtual bool finished(uint64_t batch) = 0;
  // Starts the batch if need be. False when the time ran out.
  virtual Result<bool> wait(uint64_t batch, uint64_t timeout_ns) = 0;

  // CUDA alone has these; Device documents them.
  virtual Result<Memory*> borrow_buffer(const ForeignMemory&, int64_t) { return needs_cuda(); }
  virtual void* stream() const { return nullptr; }
  virtual Status set_stream(void*) { return needs_cuda(); }
  virtual Status hand_over(void*) { return needs_cuda(); }

 protected:
  static Status needs_cuda() { return {Code::unsupported, "streams and foreign memory need a CUDA device"}; }

  DeviceInfo info_;
  Stats stats_;
};

Result<std::unique_ptr<Backend>> open_vulkan(const DeviceOptions& options);
Result<std::unique_ptr<Backend>> open_cuda(const DeviceOptions& options);

}  // namespace aotc::detail
