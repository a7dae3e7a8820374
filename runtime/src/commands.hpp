// What the shared runtime asks of a back end, as plain data, and the resources that it refers to.
#pragma once

#include <memory>
#include <string>
#include <variant>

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
  // The one storage of an app's object. A graph keeps it, so that later views of the object share this memory.
  std::weak_ptr<const void> wrapper;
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

// Texels, as x, y, z.
struct Box {
  uint32_t offset[3] = {0, 0, 0};
  uint32_t size[3] = {1, 1, 1};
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

}  // namespace aotc::detail
