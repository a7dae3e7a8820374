// A graph as a secondary command buffer. Launches that take a param read their parameters from a buffer, which each
// run updates in queue order, so earlier runs never see a change.
#pragma once

#include "encoder.hpp"
#include "script.hpp"

namespace aotc::vulkan {

class VulkanReplay final : public Replay {
 public:
  VulkanReplay(const Context& context, Backend& backend)
      : context_(context), vk(context.vk), backend_(backend), loan_(backend, false) {}
  ~VulkanReplay() override;

  Status bake(const Script& script, Encoding& shared);
  // False where a kernel has no room for that buffer, so that nothing was baked.
  Result<bool> run(const Script& script, Encoder& encoder);

 private:
  struct Block {
    size_t step;
    uint32_t offset;
  };

  bool place_blocks(const Script& script);
  Status encode(const Script& script, Encoding& shared);

  const Context& context_;
  const Api& vk;
  Backend& backend_;
  Loan loan_;
  VkCommandPool pool_ = VK_NULL_HANDLE;
  VkCommandBuffer commands_ = VK_NULL_HANDLE;
  Stats content_;
  std::vector<Block> blocks_;
  std::vector<char> bytes_;         // of all the blocks
  VulkanMemory* buffer_ = nullptr;  // for those, held by the loan
};

}  // namespace aotc::vulkan
