// What kernels report while they run. Each that can report has a record in host-visible memory.
#pragma once

#include "backend.hpp"

namespace aotc::detail {

// Written by the code of the compiler's spirv_reports.py and cuda_reports.cuh.
struct FaultRecord {
  uint32_t loop;  // the number of a message, from 1
  // An index that a kernel found outside its tensor.
  uint32_t is_claimed, argument, rank;  // `argument` is a message too
  int32_t shape[8], index[8];
  uint32_t is_cut_short;  // by the driver's cap on loops
};

class Faults {
 public:
  explicit Faults(Backend& backend) : backend_(backend) {}
  Faults(const Faults&) = delete;
  ~Faults();

  Result<Memory*> word_for(const char* kernel, Span<const char*> messages);
  // Called after each wait. A fault is reported once.
  Status take();

 private:
  struct Watch {
    Memory* word;
    // These are copied, since a bundle may go before its work is waited for.
    std::string kernel;
    std::vector<std::string> messages;
  };

  Backend& backend_;
  std::vector<Watch> watches_;
};

}  // namespace aotc::detail
