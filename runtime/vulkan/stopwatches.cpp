#include "stopwatches.hpp"

#include <cstring>

namespace aotc::vulkan {

Stopwatches::~Stopwatches() {
  for (const Pool& pool : pools_) vk.vkDestroyQueryPool(context_.device, pool.queries, nullptr);
}

Result<Stopwatch*> Stopwatches::next(Stopwatch* spare) {
  if (!spare && used_ == kQueriesPerPool) {
    AOTC_ASSIGN(results, backend_.create_buffer(kQueriesPerPool * sizeof(uint64_t), Placement::staging));
    Pool pool = {std::unique_ptr<VulkanMemory>(&own(*results)), VK_NULL_HANDLE};
    auto create = make<VkQueryPoolCreateInfo>(VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO);
    create.queryType = VK_QUERY_TYPE_TIMESTAMP;
    create.queryCount = kQueriesPerPool;
    AOTC_VK_MAKE(pool.queries, vkCreateQueryPool, context_.device, &create, nullptr);
    pools_.push_back(std::move(pool));
    used_ = 0;
  }
  auto* stopwatch = spare ? static_cast<VulkanStopwatch*>(spare) : new VulkanStopwatch;
  if (!spare) {
    stopwatch->pool = pools_.back().queries;
    stopwatch->results = pools_.back().results.get();
    stopwatch->query = used_;
    used_ += 2;
  }
  std::memset(stopwatch->results->host + stopwatch->byte_offset(), 0, 2 * sizeof(uint64_t));
  return stopwatch;
}

Timing Stopwatches::read(const VulkanStopwatch& stopwatch) {
  uint64_t ticks[2];
  std::memcpy(ticks, stopwatch.results->host + stopwatch.byte_offset(), sizeof ticks);
  if (!ticks[0] && !ticks[1]) return {};
  if (!origin_) origin_ = ticks[0];
  auto nanoseconds = [&](uint64_t from, uint64_t to) {
    const uint64_t wrapped = (to - from) & UINT64_MAX >> (64 - context_.timestamp_bits);
    return int64_t(double(int64_t(wrapped)) * double(context_.properties.limits.timestampPeriod));
  };
  return {stopwatch.kernel, nanoseconds(*origin_, ticks[0]), nanoseconds(ticks[0], ticks[1])};
}

}  // namespace aotc::vulkan
