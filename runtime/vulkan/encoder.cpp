#include "encoder.hpp"

#include "pipeline.hpp"
#include "stopwatches.hpp"

namespace aotc::vulkan {
namespace {

VkDeviceSize start_of(const Use& buffer) { return VkDeviceSize(own(*buffer.memory).offset + buffer.bytes.begin); }

VkBufferImageCopy image_region(const Use& buffer, const Box& box) {
  return {start_of(buffer),
          0,
          0,
          {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
          {int32_t(box.offset[0]), int32_t(box.offset[1]), int32_t(box.offset[2])},
          {box.size[0], box.size[1], box.size[2]}};
}

}  // namespace

void Encoder::start(VkCommandBuffer commands) {
  commands_ = commands;
  era_ = ++shared_.clock;
  has_work_since_barrier_ = false;
  bound_pipeline_ = VK_NULL_HANDLE;
}

Status Encoder::reserve(int64_t count) {
  if (loan_) {
    bound_pipeline_ = VK_NULL_HANDLE;  // the app may have bound its own
    return shared_.queue.health();
  }
  AOTC_TRY(shared_.queue.reserve(count));
  if (batch_ == shared_.queue.open_batch()) return {};
  batch_ = shared_.queue.open_batch();
  commands_ = shared_.queue.commands();
  bound_pipeline_ = VK_NULL_HANDLE;
  return {};
}

void Encoder::barrier(Scope later) {
  memory_barrier(vk, commands_, kEarlierWork, later);
  era_ = ++shared_.clock;
  has_work_since_barrier_ = false;
  ++stats_.barriers;
}

Status Encoder::begin(Span<Use> uses, const Use& indirect) {
  AOTC_TRY(reserve());
  auto conflicts = [&](const Use& use) {
    return use.memory && own(*use.memory).hazards.conflicts(era_, use.bytes, use.written);
  };
  if (indirect.memory)
    barrier(kLaterIndirectWork);
  else if (has_work_since_barrier_ && std::any_of(uses.begin(), uses.end(), conflicts))
    barrier();
  auto record = [&](const Use& each) {
    if (!each.memory) return;
    own(*each.memory).hazards.record(era_, shared_.clock, each.bytes, each.written);
    use(*each.memory);
  };
  for (const Use& each : uses) record(each);
  record(indirect);
  has_work_since_barrier_ = true;
  return {};
}

Status Encoder::encode(const Command& command) {
  if (const auto* launch = std::get_if<Dispatch>(&command)) return dispatch(*launch);
  if (const auto* copy = std::get_if<Transfer>(&command)) return transfer(*copy);
  return mark(*std::get_if<Mark>(&command));
}

template <class Copy> void Encoder::in_layout(Memory& image, VkImageLayout before, VkImageLayout layout, Copy copy) {
  vulkan::change_layout(vk, commands_, own(image).image, before, layout);
  copy(own(image).image, layout);
  vulkan::change_layout(vk, commands_, own(image).image, layout, kImageLayout);
}

Status Encoder::clear(Memory& new_image) {
  AOTC_TRY(begin({{&new_image, {0, 0}, true}}));
  in_layout(new_image, VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL,
            [&](VkImage image, VkImageLayout layout) {
              const VkClearColorValue zero{};
              vk.vkCmdClearColorImage(commands_, image, layout, &zero, 1, &kWholeImage);
            });
  return {};
}

Status Encoder::change_layout(Memory& image, VkImageLayout from, VkImageLayout to, Scope earlier, Scope later) {
  AOTC_TRY(reserve());
  use(image);
  vulkan::change_layout(vk, commands_, own(image).image, from, to, earlier, later);
  return {};
}

Status Encoder::transfer(const Transfer& transfer) {
  const Use &source = transfer.source, &target = transfer.target;
  AOTC_TRY(begin({source, target}));
  const VkBuffer from = source.memory ? own(*source.memory).buffer : VkBuffer(), to = own(*target.memory).buffer;
  const auto size = VkDeviceSize(target.bytes.end - target.bytes.begin);
  if (transfer.kind == Transfer::Kind::fill) {
    vk.vkCmdFillBuffer(commands_, to, start_of(target), size, transfer.pattern);
  } else if (transfer.kind == Transfer::Kind::copy) {
    const VkBufferCopy region = {start_of(source), start_of(target), size};
    vk.vkCmdCopyBuffer(commands_, from, to, 1, &region);
  } else if (transfer.kind == Transfer::Kind::to_image) {
    const VkBufferImageCopy region = image_region(source, transfer.box);
    in_layout(*target.memory, kImageLayout, VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL,
              [&](VkImage image, VkImageLayout layout) {
                vk.vkCmdCopyBufferToImage(commands_, from, image, layout, 1, &region);
              });
  } else {
    const VkBufferImageCopy region = image_region(target, transfer.box);
    in_layout(*source.memory, kImageLayout, VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL,
              [&](VkImage image, VkImageLayout layout) {
                vk.vkCmdCopyImageToBuffer(commands_, image, layout, to, 1, &region);
              });
  }
  return {};
}

Status Encoder::dispatch(const Dispatch& dispatch, ParameterRing::Place stored) {
  auto* chosen = static_cast<VulkanPipeline*>(dispatch.pipeline);
  if (stored.chunk) {
    AOTC_ASSIGN(twin, chosen->unpushed());
    chosen = twin;
  }
  VulkanPipeline& pipeline = *chosen;
  const tables::Program& program = *pipeline.program;
  AOTC_ASSIGN(form, pipeline.form(dispatch.form));
  // Storing can end the open batch, so it comes first.
  if (pipeline.uniform_buffers && !stored.chunk) {
    AOTC_ASSIGN(place, shared_.parameters.store(dispatch.parameters, program.parameter_size));
    stored = place;
  }
  uint32_t offsets[kMostUniformBuffers];
  std::fill_n(offsets, pipeline.uniform_buffers, stored.offset);
  AOTC_TRY(begin(dispatch.uses, dispatch.indirect));
  use(*dispatch.pipeline);
  if (stored.chunk) use(*stored.chunk);
  if (bound_pipeline_ != form) {
    vk.vkCmdBindPipeline(commands_, VK_PIPELINE_BIND_POINT_COMPUTE, form);
    bound_pipeline_ = form;
    bound_set_ = VK_NULL_HANDLE;
  }
  if (!program.bindings.empty()) {
    AOTC_ASSIGN(set, pipeline.set_for(dispatch.uses.begin(), stored.chunk, shared_.queue, loan_));
    if (set != bound_set_ || stored.chunk)
      vk.vkCmdBindDescriptorSets(commands_, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.layout, 0, 1, &set,
                                 pipeline.uniform_buffers, offsets);
    bound_set_ = set;
  }
  if (program.pushed_size)
    vk.vkCmdPushConstants(commands_, pipeline.layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, program.pushed_size,
                          dispatch.parameters);
  if (dispatch.indirect.memory)
    vk.vkCmdDispatchIndirect(commands_, own(*dispatch.indirect.memory).buffer, start_of(dispatch.indirect));
  else
    vk.vkCmdDispatch(commands_, dispatch.groups[0], dispatch.groups[1], dispatch.groups[2]);
  ++stats_.dispatches;
  return {};
}

Status Encoder::mark(const Mark& mark) {
  const bool has_label = shared_.context.has_labels;
  auto* stopwatch = static_cast<VulkanStopwatch*>(mark.stopwatch);
  if (!has_label && !stopwatch) return {};
  AOTC_TRY(reserve(0));
  if (has_label && !mark.is_end) {
    auto label = make<VkDebugUtilsLabelEXT>(VK_STRUCTURE_TYPE_DEBUG_UTILS_LABEL_EXT);
    label.pLabelName = mark.kernel;
    vk.vkCmdBeginDebugUtilsLabelEXT(commands_, &label);
  }
  if (stopwatch) {
    use(*stopwatch);
    if (!mark.is_end) {
      vk.vkCmdResetQueryPool(commands_, stopwatch->pool, stopwatch->query, 2);
      barrier();
    }
    vk.vkCmdWriteTimestamp(commands_, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, stopwatch->pool,
                           stopwatch->query + mark.is_end);
    if (mark.is_end) {
      const VulkanMemory& results = *stopwatch->results;
      vk.vkCmdCopyQueryPoolResults(commands_, stopwatch->pool, stopwatch->query, 2, results.buffer,
                                   VkDeviceSize(results.offset + stopwatch->byte_offset()), sizeof(uint64_t),
                                   VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
    }
  }
  if (has_label && mark.is_end) vk.vkCmdEndDebugUtilsLabelEXT(commands_);
  return {};
}

Status Encoder::execute(VkCommandBuffer secondary, const Stats& content, const VulkanMemory* buffer,
                        Span<char> parameters) {
  AOTC_TRY(reserve(std::max<int64_t>(content.dispatches, 1)));
  // The buffer's last readers are behind the barrier that ends the last run.
  constexpr size_t kMostUpdated = 65536;
  for (size_t at = 0; at < parameters.size(); at += kMostUpdated)
    vk.vkCmdUpdateBuffer(commands_, buffer->buffer, VkDeviceSize(buffer->offset) + at,
                         std::min(kMostUpdated, parameters.size() - at), &parameters[at]);
  if (buffer || has_work_since_barrier_) barrier({kLaterWork.stages, kLaterWork.access | VK_ACCESS_UNIFORM_READ_BIT});
  vk.vkCmdExecuteCommands(commands_, 1, &secondary);
  start(commands_);
  stats_.dispatches += content.dispatches;
  stats_.barriers += content.barriers;
  return {};
}

}  // namespace aotc::vulkan
