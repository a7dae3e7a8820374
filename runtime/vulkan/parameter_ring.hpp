// Uniform-buffer room for parameter blocks that are too large for push constants.
#pragma once

#include <cstring>

#include "checked.hpp"
#include "memory.hpp"

namespace aotc::vulkan {

class ParameterRing {
 public:
  struct Place {
    VulkanMemory* chunk = nullptr;
    uint32_t offset = 0;
  };

  explicit ParameterRing(Backend& backend) : backend_(backend) {}

  // Two chunks from the start, so that a frame loop allocates none when the first fills up.
  Status prepare() {
    while (chunks_.size() < 2) AOTC_TRY(grow());
    return {};
  }

  Result<Place> store(const char* parameters, uint32_t size) {
    AOTC_TRY(prepare());
    if (used_ + size > kChunkBytes) {
      const auto free = std::find_if(chunks_.begin(), chunks_.end(), [&](const auto& chunk) {
        return chunk->holders == 1 && backend_.finished(chunk->last_use);
      });
      if (free == chunks_.end())
        AOTC_TRY(grow());
      else
        std::rotate(free, free + 1, chunks_.end());
      used_ = 0;
    }
    const Place place = {chunks_.back().get(), uint32_t(used_)};
    std::memcpy(place.chunk->host + used_, parameters, size);
    used_ += round_up(size, kGranule);
    return place;
  }

 private:
  static constexpr int64_t kChunkBytes = 64 << 10;

  Status grow() {
    AOTC_ASSIGN(chunk, backend_.create_buffer(kChunkBytes, Placement::staging));
    chunks_.emplace_back(&own(*chunk));
    return {};
  }

  Backend& backend_;
  std::vector<std::unique_ptr<VulkanMemory>> chunks_;  // the last is being filled
  int64_t used_ = 0;
};

}  // namespace aotc::vulkan
