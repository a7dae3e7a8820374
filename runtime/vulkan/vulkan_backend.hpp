// The Vulkan back end: hands each command to the right encoder, and keeps what is released until the device is
// done with it.
#pragma once

#include "aotc/vulkan.hpp"
#include "encoder.hpp"
#include "pipeline.hpp"
#include "pipeline_cache.hpp"
#include "retired.hpp"
#include "stopwatches.hpp"

namespace aotc::vulkan {

// Reused from frame to frame, so that a steady one allocates nothing.
struct AppRecording {
  AppRecording(Backend& backend, Encoding& shared, Stats& stats) : loan(backend, true), encoder(shared, stats, &loan) {}

  Loan loan;
  Encoder encoder;
  Stages stages;
  uint64_t thread = 0;  // while it is open
  bool is_taken = false;
};

class VulkanBackend final : public Backend {
 public:
  ~VulkanBackend() override;

  Status open(const DeviceOptions& options, const AppDevice* app);

  Result<Memory*> create_buffer(int64_t size, Placement placement) override;
  Result<Memory*> create_report(int64_t size) override;
  FormatSupport format_support(Format format) const override { return context_.formats[size_t(format)]; }
  Result<Memory*> create_image(int rank, const Box& box, Format format) override;
  Result<Pipeline*> create_pipeline(const tables::Program& program) override;
  Status compile(Pipeline& pipeline, Form form) override;

  bool is_recording() const override { return Backend::is_recording() || open_recording(); }
  Result<Replay*> bake(const Script& script) override;
  Result<bool> replay(Replay& replay, const Script& script) override;
  Result<Stopwatch*> next_stopwatch(Stopwatch* spare) override { return stopwatches_.next(spare); }
  Result<Timing> read(Stopwatch& stopwatch) override {
    return stopwatches_.read(static_cast<VulkanStopwatch&>(stopwatch));
  }
  Status save_pipeline_cache() override { return pipeline_cache_.save(); }

  Result<uint64_t> submit() override { return queue_.submit(); }
  bool finished(uint64_t batch) override { return queue_.finished(batch); }
  Result<bool> wait(uint64_t batch, uint64_t timeout_ns, std::recursive_mutex* lock = nullptr) override;

  // For an adopted device; aotc/vulkan.hpp documents them.
  const Context& context() const { return context_; }
  std::unique_ptr<VulkanMemory> app_memory();
  Status change_owner(Memory& image, VkImageLayout layout, bool to_app);
  Result<AppRecording*> record(VkCommandBuffer commands, Stages stages);
  Status end(AppRecording& recording);
  void drop(AppRecording& recording);

  // One storage for each of the app's buffers and images, so that overlap and hazards are seen between its views.
  std::map<std::pair<VkObjectType, uint64_t>, std::weak_ptr<Storage>> wrapped;

 private:
  Status run(const Command& command) override { return encoder().encode(command); }
  void discard(Resource* resource) override { retired_.keep(resource, queue_.last_finished()); }

  AppRecording* open_recording() const;
  Encoder& encoder();
  template <class Create> Result<Memory*> create_memory(Create create);
  Status reclaim();
  void destroy_finished() { retired_.destroy_up_to(queue_.last_finished()); }

  Context context_{stats_};
  PipelineCache pipeline_cache_{context_};
  Allocator allocator_{context_, stats_};
  Samplers samplers_{context_};
  Retired retired_;
  ParameterRing parameters_{*this};
  Stopwatches stopwatches_{context_, *this};
  Queue queue_{context_};
  Encoding encoding_{context_, queue_, parameters_};
  Encoder own_encoder_{encoding_, stats_, nullptr};
  std::vector<std::unique_ptr<AppRecording>> recordings_;
};

}  // namespace aotc::vulkan
