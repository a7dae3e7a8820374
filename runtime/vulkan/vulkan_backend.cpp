#include "vulkan_backend.hpp"

#include "replay.hpp"

namespace aotc::vulkan {

VulkanBackend::~VulkanBackend() {
  queue_.close();
  destroy_finished();
  (void)pipeline_cache_.save();
}

Status VulkanBackend::open(const DeviceOptions& options, const AppDevice* app) {
  AOTC_TRY(context_.open(options, app, info_));
  return pipeline_cache_.open(options.pipeline_cache);
}

template <class Create> Result<Memory*> VulkanBackend::create_memory(Create create) {
  if (retired_.is_heavy()) AOTC_TRY(reclaim());
  if (!retired_.empty() && queue_.finished(retired_.oldest_batch())) destroy_finished();
  for (bool last_try : {false, true}) {
    auto memory = std::make_unique<VulkanMemory>(context_, allocator_);
    const Status status = create(*memory);
    if (status.ok()) return memory.release();
    if (last_try || status.code() != Code::out_of_memory) return status;
    AOTC_TRY(reclaim());
    allocator_.trim();
  }
  return nullptr;
}

Status VulkanBackend::reclaim() {
  return retired_.empty() ? Status() : wait(retired_.newest_batch(), UINT64_MAX).status();
}

Result<Memory*> VulkanBackend::create_buffer(int64_t size, Placement placement) {
  return create_memory([&](VulkanMemory& memory) { return memory.create_buffer(size, placement); });
}

Result<Memory*> VulkanBackend::create_report(int64_t size) {
  return create_memory([&](VulkanMemory& memory) {
    AOTC_TRY(memory.create_buffer(size, Placement::staging));
    return memory.create_texel_view(size);
  });
}

// The clear goes to the queue even during a recording, which may never run.
Result<Memory*> VulkanBackend::create_image(int rank, const Box& box, Format format) {
  AOTC_ASSIGN(created, create_memory([&](VulkanMemory& memory) { return memory.create_image(rank, box, format); }));
  const Status status = own_encoder_.clear(*created);
  if (status.ok()) return created;
  release(created);
  return status;
}

Result<Pipeline*> VulkanBackend::create_pipeline(const tables::Program& program) {
  auto pipeline = std::make_unique<VulkanPipeline>(context_, program);
  AOTC_TRY(pipeline->create(samplers_));
  if (pipeline->uniform_buffers) AOTC_TRY(parameters_.prepare());
  ++stats_.pipelines;
  return pipeline.release();
}

Status VulkanBackend::compile(Pipeline& pipeline, Form form) {
  return static_cast<VulkanPipeline&>(pipeline).form(form).status();
}

Result<Replay*> VulkanBackend::bake(const Script& script) {
  auto replay = std::make_unique<VulkanReplay>(context_, *this);
  AOTC_TRY(replay->bake(script, encoding_));
  return replay.release();
}

Result<bool> VulkanBackend::replay(Replay& replay, const Script& script) {
  return static_cast<VulkanReplay&>(replay).run(script, encoder());
}

Result<bool> VulkanBackend::wait(uint64_t batch, uint64_t timeout_ns, std::recursive_mutex* lock) {
  auto result = queue_.wait(batch, timeout_ns, lock);
  destroy_finished();
  return result;
}

AppRecording* VulkanBackend::open_recording() const {
  for (const auto& recording : recordings_)
    if (recording->thread == thread_number()) return recording.get();
  return nullptr;
}

Encoder& VulkanBackend::encoder() {
  AppRecording* recording = open_recording();
  return recording ? recording->encoder : own_encoder_;
}

// Work that is already recorded may have used the same object through a storage that has since gone.
std::unique_ptr<VulkanMemory> VulkanBackend::app_memory() {
  has_app_memory_ = true;
  auto memory = std::make_unique<VulkanMemory>(context_, allocator_);
  memory->is_apps = true;
  memory->id = allocator_.new_id();
  memory->hazards.record(0, encoding_.clock, {}, true);
  return memory;
}

Status VulkanBackend::change_owner(Memory& image, VkImageLayout layout, bool to_app) {
  const AppRecording* recording = open_recording();
  const Stages stages = recording ? recording->stages : Stages();
  AOTC_TRY(to_app ? encoder().change_layout(image, kImageLayout, layout, kEarlierWork, later_in(stages.after))
                  : encoder().change_layout(image, layout, kImageLayout, earlier_in(stages.before), kLaterWork));
  image.is_with_app = to_app;
  return {};
}

Result<AppRecording*> VulkanBackend::record(VkCommandBuffer commands, Stages stages) {
  AOTC_TRY(queue_.health());
  auto spare = std::find_if(recordings_.begin(), recordings_.end(), [](const auto& each) { return !each->is_taken; });
  AppRecording& recording = spare != recordings_.end()
                                ? **spare
                                : *recordings_.emplace_back(std::make_unique<AppRecording>(*this, encoding_, stats_));
  recording.is_taken = true;
  recording.thread = thread_number();
  recording.stages = stages;
  recording.loan.start(++encoding_.clock);
  memory_barrier(context_.vk, commands, earlier_in(stages.before), kLaterWork);
  recording.encoder.start(commands);
  return &recording;
}

// What was issued before the recording must reach the queue ahead of the app's submission.
Status VulkanBackend::end(AppRecording& recording) {
  recording.thread = 0;
  memory_barrier(context_.vk, recording.encoder.commands(), kEarlierWork, later_in(recording.stages.after));
  memory_barrier(context_.vk, recording.encoder.commands(), kEarlierWork, kHost);
  return queue_.submit().status();
}

void VulkanBackend::drop(AppRecording& recording) {
  recording.thread = 0;
  recording.loan.end();
  recording.is_taken = false;
  if (!retired_.empty() && queue_.finished(retired_.oldest_batch())) destroy_finished();
}

}  // namespace aotc::vulkan

aotc::Result<std::unique_ptr<aotc::detail::Backend>> aotc::detail::open_vulkan(const DeviceOptions& options) {
  auto backend = std::make_unique<vulkan::VulkanBackend>();
  AOTC_TRY(backend->open(options, nullptr));
  return std::unique_ptr<Backend>(std::move(backend));
}
