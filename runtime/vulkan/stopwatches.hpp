// Pairs of timestamp queries. Their results are copied to memory, where the host can also tell that they never ran.
#pragma once

#include "memory.hpp"

namespace aotc::vulkan {

struct VulkanStopwatch final : Stopwatch {
  VkQueryPool pool = VK_NULL_HANDLE;
  uint32_t query = 0;  // the first of two
  VulkanMemory* results = nullptr;

  int64_t byte_offset() const { return int64_t(query * sizeof(uint64_t)); }
};

class Stopwatches {
 public:
  Stopwatches(const Context& context, Backend& backend) : context_(context), vk(context.vk), backend_(backend) {}
  Stopwatches(const Stopwatches&) = delete;
  ~Stopwatches();

  Result<Stopwatch*> next(Stopwatch* spare);
  Timing read(const VulkanStopwatch& stopwatch);

 private:
  static constexpr uint32_t kQueriesPerPool = 512;

  struct Pool {
    std::unique_ptr<VulkanMemory> results;
    VkQueryPool queries;
  };

  const Context& context_;
  const Api& vk;
  Backend& backend_;
  std::vector<Pool> pools_;
  uint32_t used_ = kQueriesPerPool;  // of the last pool
  std::optional<uint64_t> origin_;   // ticks
};

}  // namespace aotc::vulkan
