// A view as runs of adjacent bytes, for the host to copy where it shares the device's memory.
#pragma once

#include <cstring>
#include <utility>

#include "layout.hpp"

namespace aotc::detail {

class HostRuns {
 public:
  // The layout has elements.
  explicit HostRuns(const Layout& layout) : layout_(layout), rank_(layout.rank), bytes_(layout.dtype->size) {
    for (; rank_ > 0 && (layout.shape[rank_ - 1] == 1 || layout.strides[rank_ - 1] == bytes_); --rank_)
      bytes_ *= layout.shape[rank_ - 1];
  }

  // Long runs move as fast as one would, and a few take less than a trip to the device. The rest is a kernel's work.
  bool are_fast() const { return bytes_ >= 64 || byte_count(layout_) / bytes_ <= 1024; }

  void gather(const char* storage, void* dense) const {
    char* next = static_cast<char*>(dense);
    walk(0, layout_.offset, [&](int64_t at) { std::memcpy(std::exchange(next, next + bytes_), storage + at, size()); });
  }
  void scatter(const void* dense, char* storage) const {
    const char* next = static_cast<const char*>(dense);
    walk(0, layout_.offset, [&](int64_t at) { std::memcpy(storage + at, std::exchange(next, next + bytes_), size()); });
  }

 private:
  size_t size() const { return size_t(bytes_); }
  template <class Visit> void walk(int dim, int64_t at, const Visit& visit) const {
    if (dim == rank_) return visit(at);
    for (int64_t i = 0; i < layout_.shape[dim]; ++i) walk(dim + 1, at + i * layout_.strides[dim], visit);
  }

  const Layout& layout_;
  int rank_;  // of the dimensions outside a run
  int64_t bytes_;
};

}  // namespace aotc::detail
