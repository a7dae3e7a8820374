// saxpy in plain Vulkan: descriptor sets made beforehand, and only the commands that each launch needs.
#include <cstdint>

#include "first_result.hpp"
#include "for_vulkan.h"
#include "rows_for_vulkan.h"
#include "structs_for_vulkan.h"
#include "vulkan_device.hpp"

namespace {

using bench::make;

constexpr uint32_t kBindings = 2;

struct Parameters {
  float a;
  uint32_t width, height;
};

struct Kernel {
  const uint32_t* code;
  size_t code_size;
  uint32_t threads[2], workgroup[2];
};

Kernel choose_kernel(const bench::Job& job) {
  const uint32_t count = uint32_t(job.number("count")), width = uint32_t(job.number("width"));
  if (job.option("kernel") == "rows") return {rows_for_vulkan, sizeof rows_for_vulkan, {width, count / width}, {16, 8}};
  if (job.option("kernel") == "structs")
    return {structs_for_vulkan, sizeof structs_for_vulkan, {count / 4, 1}, {128, 1}};
  return {for_vulkan, sizeof for_vulkan, {count, 1}, {128, 1}};
}

class VulkanSaxpy {
 public:
  VulkanSaxpy(const bench::Job& job, const bench::SaxpyInputs& inputs)
      : count_(uint32_t(inputs.count)), kernel_(choose_kernel(job)) {
    create_layouts();
    create_pipeline();
    const VkDescriptorPool pool = create_pool(uint32_t(inputs.pairs));
    for (size_t pair = 0; pair < inputs.pairs; ++pair) {
      const VkBuffer x = device_.upload(&inputs.x[pair * count_], bytes());
      y_.push_back(device_.upload(&inputs.y[pair * count_], bytes()));
      sets_.push_back(create_set(pool, x, y_.back()));
    }
  }

  void launch(size_t pair, float a) {
    const bool is_first = !commands_;
    if (is_first) {
      commands_ = device_.begin();
      vkCmdBindPipeline(commands_, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline_);
    }
    // Pairs come in turn, so only the start of a turn depends on earlier launches.
    if (pair == 0) device_.barrier(VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT);
    if (is_first || sets_.size() > 1)
      vkCmdBindDescriptorSets(commands_, VK_PIPELINE_BIND_POINT_COMPUTE, layout_, 0, 1, &sets_[pair], 0, nullptr);
    const Parameters parameters = {a, kernel_.threads[0], kernel_.threads[1]};
    vkCmdPushConstants(commands_, layout_, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof parameters, &parameters);
    vkCmdDispatch(commands_, groups(0), groups(1), 1);
  }
  void wait() {
    device_.submit_and_wait();
    commands_ = VK_NULL_HANDLE;
  }
  void read(size_t pair, float* y) { device_.download(y_[pair], y, bytes()); }

 private:
  uint32_t groups(int axis) const {
    return (kernel_.threads[axis] + kernel_.workgroup[axis] - 1) / kernel_.workgroup[axis];
  }
  size_t bytes() const { return count_ * sizeof(float); }

  void create_layouts() {
    VkDescriptorSetLayoutBinding bindings[kBindings];
    for (uint32_t i = 0; i < kBindings; ++i)
      bindings[i] = {i, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT, nullptr};
    auto set = make<VkDescriptorSetLayoutCreateInfo>(VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO);
    set.bindingCount = kBindings;
    set.pBindings = bindings;
    BENCH_VK(vkCreateDescriptorSetLayout, device_.handle(), &set, nullptr, &set_layout_);

    const VkPushConstantRange parameters = {VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(Parameters)};
    auto layout = make<VkPipelineLayoutCreateInfo>(VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO);
    layout.setLayoutCount = layout.pushConstantRangeCount = 1;
    layout.pSetLayouts = &set_layout_;
    layout.pPushConstantRanges = &parameters;
    BENCH_VK(vkCreatePipelineLayout, device_.handle(), &layout, nullptr, &layout_);
  }

  void create_pipeline() {
    auto shader = make<VkShaderModuleCreateInfo>(VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO);
    shader.codeSize = kernel_.code_size;
    shader.pCode = kernel_.code;
    auto info = make<VkComputePipelineCreateInfo>(VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO);
    info.stage = make<VkPipelineShaderStageCreateInfo>(VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO);
    info.stage.stage = VK_SHADER_STAGE_COMPUTE_BIT;
    info.stage.pName = "main";
    info.layout = layout_;
    BENCH_VK(vkCreateShaderModule, device_.handle(), &shader, nullptr, &info.stage.module);
    BENCH_VK(vkCreateComputePipelines, device_.handle(), VK_NULL_HANDLE, 1, &info, nullptr, &pipeline_);
  }

  VkDescriptorPool create_pool(uint32_t sets) {
    const VkDescriptorPoolSize size = {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, sets * kBindings};
    auto info = make<VkDescriptorPoolCreateInfo>(VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO);
    info.maxSets = sets;
    info.poolSizeCount = 1;
    info.pPoolSizes = &size;
    VkDescriptorPool pool;
    BENCH_VK(vkCreateDescriptorPool, device_.handle(), &info, nullptr, &pool);
    return pool;
  }

  VkDescriptorSet create_set(VkDescriptorPool pool, VkBuffer x, VkBuffer y) {
    auto info = make<VkDescriptorSetAllocateInfo>(VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO);
    info.descriptorPool = pool;
    info.descriptorSetCount = 1;
    info.pSetLayouts = &set_layout_;
    auto write = make<VkWriteDescriptorSet>(VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET);
    BENCH_VK(vkAllocateDescriptorSets, device_.handle(), &info, &write.dstSet);
    write.descriptorCount = 1;
    write.descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
    for (VkBuffer buffer : {x, y}) {
      const VkDescriptorBufferInfo whole = {buffer, 0, VK_WHOLE_SIZE};
      write.pBufferInfo = &whole;
      vkUpdateDescriptorSets(device_.handle(), 1, &write, 0, nullptr);
      ++write.dstBinding;
    }
    return write.dstSet;
  }

  uint32_t count_;
  Kernel kernel_;
  bench::VulkanDevice device_;
  VkDescriptorSetLayout set_layout_;
  VkPipelineLayout layout_;
  VkPipeline pipeline_;
  std::vector<VkBuffer> y_;
  std::vector<VkDescriptorSet> sets_;
  VkCommandBuffer commands_ = VK_NULL_HANDLE;
};

}  // namespace

int main(int argc, char** argv) {
  const bench::Job job(argc, argv);
  job.option("measure") == "first" ? bench::print_first_result<VulkanSaxpy>(job) : bench::serve_saxpy<VulkanSaxpy>(job);
}
