#include "pipeline.hpp"

namespace aotc::vulkan {

using tables::Descriptor;

namespace {

VkDescriptorType type_of(Descriptor descriptor) {
  switch (descriptor) {
    case Descriptor::sampled_image: return VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE;
    case Descriptor::storage_image: return VK_DESCRIPTOR_TYPE_STORAGE_IMAGE;
    case Descriptor::sampler: return VK_DESCRIPTOR_TYPE_SAMPLER;
    case Descriptor::parameters: return VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC;
    case Descriptor::report: return VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER;
    default: return VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
  }
}

}  // namespace

Samplers::~Samplers() {
  for (const auto& row : samplers_)
    for (VkSampler sampler : row)
      if (sampler) context_.vk.vkDestroySampler(context_.device, sampler, nullptr);
}

Result<const VkSampler*> Samplers::get(Sampler sampler) {
  const Api& vk = context_.vk;
  VkSampler& handle = samplers_[int(sampler.filter)][int(sampler.address)];
  if (handle) return &handle;
  constexpr VkSamplerAddressMode modes[] = {VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE, VK_SAMPLER_ADDRESS_MODE_REPEAT,
                                            VK_SAMPLER_ADDRESS_MODE_MIRRORED_REPEAT};
  auto create = make<VkSamplerCreateInfo>(VK_STRUCTURE_TYPE_SAMPLER_CREATE_INFO);
  create.magFilter = create.minFilter = sampler.filter == Filter::linear ? VK_FILTER_LINEAR : VK_FILTER_NEAREST;
  create.addressModeU = create.addressModeV = create.addressModeW = modes[int(sampler.address)];
  AOTC_VK_MAKE(handle, vkCreateSampler, context_.device, &create, nullptr);
  return &handle;
}

VulkanPipeline::~VulkanPipeline() {
  for (VkDescriptorPool pool : pools_) vk.vkDestroyDescriptorPool(context_.device, pool, nullptr);
  for (VkPipeline each : forms_) vk.vkDestroyPipeline(context_.device, each, nullptr);
  vk.vkDestroyPipelineLayout(context_.device, layout, nullptr);
  vk.vkDestroyDescriptorSetLayout(context_.device, set_layout_, nullptr);
}

Status VulkanPipeline::create(Samplers& samplers) {
  samplers_ = &samplers;
  std::vector<VkDescriptorSetLayoutBinding> bindings;
  for (const tables::Binding& binding : program->bindings) {
    bindings.push_back(
        {uint32_t(bindings.size()), type_of(binding.descriptor), 1, VK_SHADER_STAGE_COMPUTE_BIT, nullptr});
    uniform_buffers += binding.descriptor == Descriptor::parameters;
    if (binding.descriptor != Descriptor::sampler) continue;
    AOTC_ASSIGN(sampler, samplers.get(binding.sampler));
    bindings.back().pImmutableSamplers = sampler;
  }
  wanted_.resize(bindings.size());
  writes_.resize(bindings.size());
  buffers_.resize(bindings.size());
  images_.resize(bindings.size());

  auto set_info = make<VkDescriptorSetLayoutCreateInfo>(VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO);
  set_info.bindingCount = uint32_t(bindings.size());
  set_info.pBindings = bindings.data();
  AOTC_VK_MAKE(set_layout_, vkCreateDescriptorSetLayout, context_.device, &set_info, nullptr);

  const VkPushConstantRange range = {VK_SHADER_STAGE_COMPUTE_BIT, 0, program->pushed_size};
  auto layout_info = make<VkPipelineLayoutCreateInfo>(VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO);
  layout_info.setLayoutCount = 1;
  layout_info.pSetLayouts = &set_layout_;
  layout_info.pushConstantRangeCount = program->pushed_size != 0;
  layout_info.pPushConstantRanges = &range;
  AOTC_VK_MAKE(layout, vkCreatePipelineLayout, context_.device, &layout_info, nullptr);
  return {};
}

Result<VkPipeline> VulkanPipeline::form(Form which) {
  VkPipeline& pipeline = forms_[int(which)];
  if (pipeline) return pipeline;
  const uint32_t values[] = {uint32_t(which), context_.may_cap_loops};
  const VkSpecializationMapEntry entries[] = {{0, 0, 4}, {1, 4, 4}};
  const VkSpecializationInfo constants = {2, entries, sizeof values, values};
  auto code = make<VkShaderModuleCreateInfo>(VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO);
  code.codeSize = program->code_size;
  code.pCode = static_cast<const uint32_t*>(program->code);
  auto create = make<VkComputePipelineCreateInfo>(VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO);
  create.layout = layout;
  create.stage = make<VkPipelineShaderStageCreateInfo>(VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO);
  create.stage.stage = VK_SHADER_STAGE_COMPUTE_BIT;
  create.stage.pName = "main";
  create.stage.pSpecializationInfo = &constants;
  AOTC_VK_MAKE(create.stage.module, vkCreateShaderModule, context_.device, &code, nullptr);
  const VkResult result =
      vk.vkCreateComputePipelines(context_.device, context_.pipeline_cache, 1, &create, nullptr, &pipeline);
  vk.vkDestroyShaderModule(context_.device, create.stage.module, nullptr);
  if (result < 0) {
    pipeline = VK_NULL_HANDLE;
    return failure(result, "vkCreateComputePipelines");
  }
  ++context_.stats.compilations;
  return pipeline;
}

bool VulkanPipeline::can_unpush() const {
  return !program->pushed_size || (uniform_buffers < kMostUniformBuffers &&
                                   program->bindings.size() < context_.properties.limits.maxPerStageResources);
}

Result<VulkanPipeline*> VulkanPipeline::unpushed() {
  if (!program->pushed_size) return this;
  if (unpushed_) return unpushed_.get();
  unpushed_program_ = std::make_unique<Unpushed>(*program);
  auto twin = std::make_unique<VulkanPipeline>(context_, unpushed_program_->program);
  AOTC_TRY(twin->create(*samplers_));
  unpushed_ = std::move(twin);
  return unpushed_.get();
}

// Doubles the ring, placing the new sets next in line.
Status VulkanPipeline::grow() {
  const uint32_t count = uint32_t(std::clamp<size_t>(sets_.size(), 4, 512));
  std::vector<VkDescriptorPoolSize> sizes;
  for (const tables::Binding& binding : program->bindings) sizes.push_back({type_of(binding.descriptor), count});
  auto pool_info = make<VkDescriptorPoolCreateInfo>(VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO);
  pool_info.maxSets = count;
  pool_info.poolSizeCount = uint32_t(sizes.size());
  pool_info.pPoolSizes = sizes.data();
  auto allocation = make<VkDescriptorSetAllocateInfo>(VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO);
  AOTC_VK_MAKE(allocation.descriptorPool, vkCreateDescriptorPool, context_.device, &pool_info, nullptr);
  pools_.push_back(allocation.descriptorPool);

  const std::vector<VkDescriptorSetLayout> layouts(count, set_layout_);
  std::vector<VkDescriptorSet> handles(count);
  allocation.descriptorSetCount = count;
  allocation.pSetLayouts = layouts.data();
  AOTC_VK(vkAllocateDescriptorSets, context_.device, &allocation, handles.data());
  for (VkDescriptorSet handle : handles) {
    Set& set = sets_.emplace_back(Set{handle, 0, 0, nullptr, std::vector<Target>(wanted_.size())});
    if (!current_) current_ = set.next = &set;
    set.next = current_->next;
    current_->next = &set;
  }
  return {};
}

void VulkanPipeline::write(Set& set, const Use* uses, VulkanMemory* parameters) {
  uint32_t count = 0;
  for (uint32_t i = 0; i < wanted_.size(); ++i) {
    if (set.targets[i] == wanted_[i]) continue;
    const tables::Binding& binding = program->bindings[i];
    const VulkanMemory& memory =
        binding.descriptor == Descriptor::parameters ? *parameters : own(*uses[binding.argument].memory);
    buffers_[i] = {memory.buffer, VkDeviceSize(wanted_[i].offset), VkDeviceSize(wanted_[i].range)};
    images_[i] = {VK_NULL_HANDLE, memory.view, kImageLayout};
    writes_[count++] = {VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                        nullptr,
                        set.handle,
                        i,
                        0,
                        1,
                        type_of(binding.descriptor),
                        &images_[i],
                        &buffers_[i],
                        &memory.texel_view};
    set.targets[i] = wanted_[i];
  }
  if (count) vk.vkUpdateDescriptorSets(context_.device, count, writes_.data(), 0, nullptr);
}

Result<VkDescriptorSet> VulkanPipeline::set_for(const Use* uses, VulkanMemory* parameters, Queue& queue, Loan* loan) {
  for (size_t i = 0; i < wanted_.size(); ++i) {
    const tables::Binding& binding = program->bindings[i];
    if (binding.descriptor == Descriptor::parameters) {
      wanted_[i] = {parameters->id, parameters->offset + binding.offset, binding.size};
    } else if (binding.descriptor != Descriptor::sampler) {
      const Use& use = uses[binding.argument];
      const VulkanMemory& memory = own(*use.memory);
      wanted_[i] = {memory.id, memory.offset + use.bytes.begin, use.bytes.end - use.bytes.begin};
    }
  }
  if (!current_ || current_->targets != wanted_) {
    for (size_t seen = 0; seen < sets_.size() && current_->next->pins; ++seen) current_ = current_->next;
    if (!current_ || current_->next->pins || !queue.finished(current_->next->last_use)) AOTC_TRY(grow());
    current_ = current_->next;
    write(*current_, uses, parameters);
  }
  if (loan)
    loan->pin(current_->pins);
  else
    current_->last_use = queue.open_batch();
  return current_->handle;
}

}  // namespace aotc::vulkan
