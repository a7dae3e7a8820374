// Decides where a barrier is due: only between commands that touch the same bytes, one writing.
#pragma once

#include <algorithm>

#include "layout.hpp"

namespace aotc::vulkan {

// A few byte ranges. When full it widens the nearest one, which can only add a barrier.
class Ranges {
 public:
  void clear() { count_ = 0; }

  bool intersects(detail::Extent bytes) const {
    return std::any_of(ranges_, ranges_ + count_, [&](detail::Extent range) { return range.intersects(bytes); });
  }

  void add(detail::Extent bytes) {
    auto gap = [&](detail::Extent range) { return std::max(range.begin - bytes.end, bytes.begin - range.end); };
    detail::Extent* nearest = std::min_element(ranges_, ranges_ + count_,
                                               [&](detail::Extent a, detail::Extent b) { return gap(a) < gap(b); });
    if (count_ == 0 || (count_ < kCapacity && gap(*nearest) > 0))
      ranges_[count_++] = bytes;
    else
      *nearest = {std::min(nearest->begin, bytes.begin), std::max(nearest->end, bytes.end)};
  }

 private:
  static constexpr int kCapacity = 8;
  detail::Extent ranges_[kCapacity] = {};
  int count_ = 0;
};

// What was done to one buffer or image since the last barrier. A clock counts the barriers of all encoders,
// and an era is its value at one encoder's last. Once another has touched the memory, only that is known.
class Hazards {
 public:
  bool conflicts(uint64_t era, detail::Extent bytes, bool writing) const {
    if (touched_ < era) return false;
    return era != era_ || is_partial_ || written_.intersects(bytes) || (writing && read_.intersects(bytes));
  }

  void record(uint64_t era, uint64_t clock, detail::Extent bytes, bool writing) {
    if (era != era_) {
      era_ = era;
      is_partial_ = touched_ >= era;
      read_.clear();
      written_.clear();
    }
    touched_ = clock;
    (writing ? written_ : read_).add(bytes);
  }

 private:
  uint64_t era_ = 0, touched_ = 0;
  bool is_partial_ = false;
  Ranges read_, written_;
};

}  // namespace aotc::vulkan
