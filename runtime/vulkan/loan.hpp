// What a command buffer that the queue does not own has borrowed: a graph's, or the app's. None of it is
// destroyed or reused until the loan ends.
#pragma once

#include "backend.hpp"

namespace aotc::vulkan {

class Loan {
 public:
  Loan(detail::Backend& backend, bool is_apps) : backend_(backend), is_apps_(is_apps) {}
  Loan(const Loan&) = delete;
  ~Loan() { end(); }

  void start(uint64_t unique_id) { id_ = unique_id; }

  void hold(detail::Resource& resource) {
    if (resource.last_loan == id_) return;
    resource.last_loan = id_;
    ++resource.holders;
    resource.app_uses += is_apps_;
    held_.push_back(&resource);
  }

  // Of a descriptor set, whose pipeline is held too.
  void pin(int& pins) {
    ++pins;
    pinned_.push_back(&pins);
  }

  void end() {
    for (int* pins : pinned_) --*pins;
    pinned_.clear();
    for (detail::Resource* resource : held_) {
      resource->app_uses -= is_apps_;
      backend_.release(resource);
    }
    held_.clear();
  }

  const std::vector<detail::Resource*>& held() const { return held_; }

 private:
  detail::Backend& backend_;
  const bool is_apps_;
  uint64_t id_ = 0;
  std::vector<detail::Resource*> held_;
  std::vector<int*> pinned_;
};

}  // namespace aotc::vulkan
