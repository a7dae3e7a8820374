// A program that reads from a uniform buffer what the original takes as push constants. Those are part of a recorded
// command buffer, while a buffer can change between its runs.
#pragma once

#include "aotc/tables.hpp"

namespace aotc::vulkan {

class Unpushed {
 public:
  explicit Unpushed(const tables::Program& original);
  Unpushed(const Unpushed&) = delete;

  tables::Program program;

 private:
  std::vector<uint32_t> code_;
  std::vector<tables::Binding> bindings_;
};

}  // namespace aotc::vulkan
