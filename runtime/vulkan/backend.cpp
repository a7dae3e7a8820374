// The Vulkan back end: records each command with the barrier it needs, and keeps what is released
// until the device is done with it.
#include <cstring>

#include "checked.hpp"
#include "pipeline.hpp"
#include "retired.hpp"

namespace aotc::vulkan {
namespace {

constexpr int64_t kParameterChunk = 64 << 10, kParameterAlignment = 256;
constexpr int kMostUniformBuffers = 8;  // with dynamic offsets, on any device; the compiler holds kernels to it

// For a transfer of an image, whose changes of layout already order it against all other uses.
constexpr Extent kNoBytes = {0, 0};

class VulkanBackend final : public Backend {
 public:
  ~VulkanBackend() override { queue_.drain(); }

  Status open(const DeviceOptions& options) { return context_.open(options, info_); }

  Result<Memory*> create_buffer(int64_t size, Placement placement) override {
    return create_memory([&](VulkanMemory& memory) { return memory.create_buffer(size, placement); });
  }

  FormatSupport format_support(Format format) const override { return context_.formats[size_t(format)]; }

  Result<Memory*> create_image(int rank, const Box& box, Format format) override {
    AOTC_ASSIGN(created, create_memory([&](VulkanMemory& memory) { return memory.create_image(rank, box, format); }));
    if (Status status = begin({{created, kNoBytes, true}}); !status.ok()) {
      release(created);
      return status;
    }
    in_layout(*created, VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL,
              [&](VkImage image, VkImageLayout layout) {
                const VkClearColorValue zero{};
                vk.vkCmdClearColorImage(queue_.commands(), image, layout, &zero, 1, &kWholeImage);
              });
    return created;
  }

  Result<Pipeline*> create_pipeline(const tables::Program& program) override {
    auto pipeline = std::make_unique<VulkanPipeline>(context_, program);
    AOTC_TRY(pipeline->create(samplers_));
    ++stats_.pipelines;
    return pipeline.release();
  }

  Status compile(Pipeline& pipeline, Form form) override {
    return static_cast<VulkanPipeline&>(pipeline).form(form).status();
  }

  void release(Memory* memory) override { retire(memory, own(*memory).piece.size); }
  void release(Pipeline* pipeline) override { retire(pipeline, 0); }

  Status fill(Memory& target, Extent words, uint32_t pattern) override {
    AOTC_TRY(begin({{&target, words, true}}));
    const Piece& piece = own(target).piece;
    vk.vkCmdFillBuffer(queue_.commands(), piece.block->buffer, VkDeviceSize(piece.offset + words.begin),
                       VkDeviceSize(words.end - words.begin), pattern);
    return {};
  }

  Status copy(Memory& source, Extent bytes, Memory& target, int64_t target_offset) override {
    const int64_t size = bytes.end - bytes.begin;
    AOTC_TRY(begin({{&source, bytes, false}, {&target, {target_offset, target_offset + size}, true}}));
    const Piece &from = own(source).piece, &to = own(target).piece;
    const VkBufferCopy region = {VkDeviceSize(from.offset + bytes.begin), VkDeviceSize(to.offset + target_offset),
                                 VkDeviceSize(size)};
    vk.vkCmdCopyBuffer(queue_.commands(), from.block->buffer, to.block->buffer, 1, &region);
    return {};
  }

  Status copy_to_image(Memory& buffer, Extent bytes, Memory& image, const Box& box) override {
    AOTC_TRY(begin({{&buffer, bytes, false}, {&image, kNoBytes, true}}));
    const VkBufferImageCopy region = image_region(buffer, bytes, box);
    in_layout(image, kImageLayout, VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL, [&](VkImage handle, VkImageLayout layout) {
      vk.vkCmdCopyBufferToImage(queue_.commands(), own(buffer).piece.block->buffer, handle, layout, 1, &region);
    });
    return {};
  }

  Status copy_from_image(Memory& buffer, Extent bytes, Memory& image, const Box& box) override {
    AOTC_TRY(begin({{&buffer, bytes, true}, {&image, kNoBytes, false}}));
    const VkBufferImageCopy region = image_region(buffer, bytes, box);
    in_layout(image, kImageLayout, VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL, [&](VkImage handle, VkImageLayout layout) {
      vk.vkCmdCopyImageToBuffer(queue_.commands(), handle, layout, own(buffer).piece.block->buffer, 1, &region);
    });
    return {};
  }

  Status dispatch(const Dispatch& dispatch) override {
    auto& pipeline = static_cast<VulkanPipeline&>(*dispatch.pipeline);
    AOTC_ASSIGN(form, pipeline.form(dispatch.form));
    const uint32_t size = pipeline.program.parameter_size;
    const bool uses_buffer = pipeline.uniform_buffers != 0;
    uint32_t offsets[kMostUniformBuffers];
    if (uses_buffer) {
      AOTC_ASSIGN(stored, store_parameters(dispatch.parameters, size));
      std::fill(std::begin(offsets), std::end(offsets), stored);
    }
    AOTC_TRY(begin(dispatch.uses));
    const VkCommandBuffer commands = queue_.commands();
    VulkanMemory* chunk = uses_buffer ? chunks_.back().get() : nullptr;
    if (chunk) chunk->last_use = queue_.open_batch();
    if (bound_pipeline_ != form || pipeline.last_use != queue_.open_batch()) {
      vk.vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, form);
      pipeline.last_use = queue_.open_batch();
      bound_pipeline_ = form;
      bound_set_ = VK_NULL_HANDLE;
    }
    if (!pipeline.program.bindings.empty()) {
      AOTC_ASSIGN(set, pipeline.set_for(dispatch.uses.begin(), chunk, queue_));
      if (set != bound_set_ || chunk)
        vk.vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.layout, 0, 1, &set,
                                   pipeline.uniform_buffers, offsets);
      bound_set_ = set;
    }
    if (pipeline.program.pushed_size)
      vk.vkCmdPushConstants(commands, pipeline.layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, pipeline.program.pushed_size,
                            dispatch.parameters);
    vk.vkCmdDispatch(commands, dispatch.groups[0], dispatch.groups[1], dispatch.groups[2]);
    ++stats_.dispatches;
    return {};
  }

  Result<uint64_t> submit() override { return queue_.submit(); }
  bool finished(uint64_t batch) override { return queue_.finished(batch); }

  Result<bool> wait(uint64_t batch, uint64_t timeout_ns) override {
    auto result = queue_.wait(batch, timeout_ns);
    destroy_finished();
    return result;
  }

 private:
  // Makes room for a command with these uses, behind a barrier if it depends on an earlier one.
  Status begin(Span<Use> uses) {
    AOTC_TRY(queue_.reserve());
    if (std::any_of(uses.begin(), uses.end(), [&](const Use& use) {
          return use.memory && own(*use.memory).hazards.conflicts(queue_.era(), use.bytes, use.written);
        }))
      queue_.barrier();
    for (const Use& use : uses) {
      if (!use.memory) continue;
      own(*use.memory).hazards.record(queue_.era(), use.bytes, use.written);
      use.memory->last_use = queue_.open_batch();
    }
    return {};
  }

  template <class Transfer>
  void in_layout(Memory& image, VkImageLayout before, VkImageLayout layout, Transfer transfer) {
    queue_.change_layout(own(image).image, before, layout);
    transfer(own(image).image, layout);
    queue_.change_layout(own(image).image, layout, kImageLayout);
  }

  template <class Create> Result<Memory*> create_memory(Create create) {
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

  void retire(Resource* resource, int64_t bytes) { retired_.keep(resource, bytes, queue_.last_finished()); }
  Status reclaim() { return retired_.empty() ? Status() : wait(retired_.newest_batch(), UINT64_MAX).status(); }
  void destroy_finished() { retired_.destroy_up_to(queue_.last_finished()); }

  // Copies a parameter block into the newest chunk and gives its offset. Chunks are reused, oldest first.
  Result<uint32_t> store_parameters(const char* parameters, uint32_t size) {
    if (chunks_.empty() || chunk_used_ + size > kParameterChunk) {
      if (!chunks_.empty() && queue_.finished(chunks_.front()->last_use)) {
        std::rotate(chunks_.begin(), chunks_.begin() + 1, chunks_.end());
      } else {
        AOTC_ASSIGN(chunk, create_buffer(kParameterChunk, Placement::staging));
        chunks_.emplace_back(&own(*chunk));
      }
      chunk_used_ = 0;
    }
    const int64_t offset = chunk_used_;
    std::memcpy(chunks_.back()->host + offset, parameters, size);
    chunk_used_ += round_up(size, kParameterAlignment);
    return uint32_t(offset);
  }

  static VkBufferImageCopy image_region(Memory& buffer, Extent bytes, const Box& box) {
    return {VkDeviceSize(own(buffer).piece.offset + bytes.begin),
            0,
            0,
            {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
            {int32_t(box.offset[0]), int32_t(box.offset[1]), int32_t(box.offset[2])},
            {box.size[0], box.size[1], box.size[2]}};
  }

  Context context_;
  const Api& vk = context_.vk;
  Allocator allocator_{context_, stats_};
  Samplers samplers_{context_};
  Retired retired_;
  std::vector<std::unique_ptr<VulkanMemory>> chunks_;
  int64_t chunk_used_ = 0;
  Queue queue_{context_, stats_};
  VkPipeline bound_pipeline_ = VK_NULL_HANDLE;
  VkDescriptorSet bound_set_ = VK_NULL_HANDLE;
};

}  // namespace
}  // namespace aotc::vulkan

aotc::Result<std::unique_ptr<aotc::detail::Backend>> aotc::detail::open_vulkan(const DeviceOptions& options) {
  auto backend = std::make_unique<vulkan::VulkanBackend>();
  AOTC_TRY(backend->open(options));
  return std::unique_ptr<Backend>(std::move(backend));
}
