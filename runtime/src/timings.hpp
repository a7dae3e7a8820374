// Times launches on the device, and keeps the results until they are asked for.
#pragma once

#include "backend.hpp"

namespace aotc::detail {

class Timings {
 public:
  explicit Timings(Backend& backend) : backend_(backend) {}
  Timings(const Timings&) = delete;
  ~Timings();

  // With a stopwatch, if timing is on.
  Status issue(Mark mark);
  Result<std::vector<Timing>> take();

  bool is_on = false;

 private:
  Status collect();

  Backend& backend_;
  Stopwatch* open_ = nullptr;
  std::vector<Stopwatch*> running_, spare_;
  std::vector<Timing> results_;
};

}  // namespace aotc::detail
