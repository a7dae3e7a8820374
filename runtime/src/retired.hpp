// Released resources, kept until the batch that last used them is over.
#pragma once

#include <map>

#include "backend.hpp"

namespace aotc::detail {

class Retired {
 public:
  void keep(Resource* resource, uint64_t last_finished) {
    std::unique_ptr<Resource> owned(resource);
    if (resource->last_use <= last_finished) return;
    entries_.emplace(resource->last_use, std::move(owned));
    bytes_ += resource->footprint;
  }

  void destroy_up_to(uint64_t batch) {
    while (!empty() && oldest_batch() <= batch) {
      // Taken out first, since destroying one resource can release another.
      const auto node = entries_.extract(entries_.begin());
      bytes_ -= node.mapped()->footprint;
    }
  }

  bool empty() const { return entries_.empty(); }
  uint64_t oldest_batch() const { return entries_.begin()->first; }
  uint64_t newest_batch() const { return entries_.rbegin()->first; }
  // Whether so much has piled up behind unfinished work that an allocation should wait for it.
  bool is_heavy() const { return bytes_ > int64_t(128) << 20; }

 private:
  std::multimap<uint64_t, std::unique_ptr<Resource>> entries_;  // by the batch that last used them
  int64_t bytes_ = 0;
};

}  // namespace aotc::detail
