// Keeps the driver's compiled pipelines in a file. Drivers trust that data, and crash on a damaged copy.
#pragma once

#include "context.hpp"

namespace aotc::vulkan {

class PipelineCache {
 public:
  explicit PipelineCache(Context& context) : context_(context), vk(context.vk) {}
  PipelineCache(const PipelineCache&) = delete;
  ~PipelineCache();

  // Starts empty unless the file is whole and from this driver.
  Status open(const std::string& path);
  // Replaces the file in one step, if anything is new.
  Status save();

 private:
  struct Header;
  Header header_for(const std::vector<char>& data) const;
  std::vector<char> read_file() const;
  Status write_file(const std::vector<char>& data) const;

  Context& context_;
  const Api& vk;
  std::string path_;
  uint64_t saved_checksum_ = 0;
  int64_t saved_compilations_ = -1;
};

}  // namespace aotc::vulkan
