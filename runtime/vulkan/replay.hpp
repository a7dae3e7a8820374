// A graph as secondary command buffers. Parameters are baked into those, so launches that take a param get
// buffers of their own, and are encoded anew on each run once it has changed. Earlier runs never see that.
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
  Status run(const Script& script, Encoder& encoder);

 private:
  struct Section {
    size_t begin, end;                          // steps
    VkCommandBuffer commands = VK_NULL_HANDLE;  // null where the steps are encoded on each run
    Stats content = {};
  };

  Status bake(const Script& script, Encoding& shared, Section& section);

  const Context& context_;
  const Api& vk;
  Backend& backend_;
  Loan loan_;
  VkCommandPool pool_ = VK_NULL_HANDLE;
  std::vector<Section> sections_;
};

}  // namespace aotc::vulkan
