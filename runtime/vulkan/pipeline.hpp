// A compute pipeline and the descriptor sets that it cycles through.
#pragma once

#include <deque>

#include "loan.hpp"
#include "memory.hpp"
#include "queue.hpp"
#include "unpushed.hpp"

namespace aotc::vulkan {

inline constexpr uint32_t kMostUniformBuffers =
    8;  // with dynamic offsets, on any device; the compiler holds kernels to it

// Created on first use and shared by all pipelines.
class Samplers {
 public:
  explicit Samplers(const Context& context) : context_(context) {}
  Samplers(const Samplers&) = delete;
  ~Samplers();

  Result<const VkSampler*> get(Sampler sampler);

 private:
  const Context& context_;
  VkSampler samplers_[2][3] = {};  // by filter and address
};

class VulkanPipeline final : public Pipeline {
 public:
  VulkanPipeline(const Context& context, const tables::Program& table) : context_(context), vk(context.vk) {
    program = &table;
  }
  ~VulkanPipeline() override;

  Status create(Samplers& samplers);
  // Compiled on first use. `which` is the value of specialisation constant 0, and constant 1 says whether the driver
  // caps loops.
  Result<VkPipeline> form(Form which);
  // A set that describes these uses and stays untouched until the loan, or else the open batch, is over.
  // `parameters` is the buffer for the part of the parameter block that is not pushed.
  Result<VkDescriptorSet> set_for(const Use* uses, VulkanMemory* parameters, Queue& queue, Loan* loan);
  // The same kernel with no push constants, made on first use. It lives as long as this one.
  bool can_unpush() const;
  Result<VulkanPipeline*> unpushed();

  uint32_t uniform_buffers = 0;
  VkPipelineLayout layout = VK_NULL_HANDLE;

 private:
  // What one descriptor points to.
  struct Target {
    uint64_t id;
    int64_t offset, range;
    bool operator==(const Target& other) const {
      return id == other.id && offset == other.offset && range == other.range;
    }
  };
  // Sets form a ring in order of use, and remember their contents, so that a steady frame rewrites none.
  struct Set {
    VkDescriptorSet handle;
    uint64_t last_use;
    int pins;  // by loans
    Set* next;
    std::vector<Target> targets;
  };

  Status grow();
  void write(Set& set, const Use* uses, VulkanMemory* parameters);

  const Context& context_;
  const Api& vk;
  Samplers* samplers_ = nullptr;
  std::unique_ptr<Unpushed> unpushed_program_;
  std::unique_ptr<VulkanPipeline> unpushed_;
  VkPipeline forms_[3] = {};
  VkDescriptorSetLayout set_layout_ = VK_NULL_HANDLE;
  std::vector<VkDescriptorPool> pools_;
  std::deque<Set> sets_;
  Set* current_ = nullptr;
  // Scratch, by binding.
  std::vector<Target> wanted_;
  std::vector<VkWriteDescriptorSet> writes_;
  std::vector<VkDescriptorBufferInfo> buffers_;
  std::vector<VkDescriptorImageInfo> images_;
};

}  // namespace aotc::vulkan
