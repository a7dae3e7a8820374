// What kernels report while they run. Each that can report has a record in host-visible memory.
#pragma once

#include "backend.hpp"

namespace aotc::detail {

// Written by the generated entry point, and by the Slang module's aotc_report_outside.
struct FaultRecord {
  uint32_t loop;  // the number of a message, from 1
  // The first index that a checked kernel found outside its tensor.
  uint32_t is_claimed, argument, rank;  // `argument` is a message too
  int32_t shape[8], index[8];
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
    std::vector<std::string> messages;  // copied, since a bundle may go before its work is waited for
  };

  Backend& backend_;
  std::vector<Watch> watches_;
};

}  // namespace aotc::detail
