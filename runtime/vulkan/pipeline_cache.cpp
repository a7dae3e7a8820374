#include "pipeline_cache.hpp"

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstring>

#include "shared_library.hpp"

namespace aotc::vulkan {

struct PipelineCache::Header {
  char magic[8];
  uint64_t size, checksum;  // of the data that follows
  uint32_t vendor, device, driver_version, pointer_bytes;
  uint8_t uuid[VK_UUID_SIZE];
};

namespace {

using File = std::unique_ptr<FILE, int (*)(FILE*)>;
int close_file(FILE* file) { return std::fclose(file); }

// Each step is one-to-one, so any change within one word changes the sum.
uint64_t checksum_of(const std::vector<char>& data) {
  uint64_t sum = data.size();
  for (size_t at = 0; at < data.size(); at += 8) {
    uint64_t word = 0;
    std::memcpy(&word, &data[at], std::min<size_t>(8, data.size() - at));
    sum = (sum ^ word) * 0x9e3779b97f4a7c15u;
    sum ^= sum >> 29;
  }
  return sum;
}

bool replace_file(const std::string& from, const std::string& to) {
#ifdef _WIN32
  return MoveFileExA(from.c_str(), to.c_str(), MOVEFILE_REPLACE_EXISTING);
#else
  return std::rename(from.c_str(), to.c_str()) == 0;
#endif
}

}  // namespace

PipelineCache::~PipelineCache() {
  if (context_.pipeline_cache) vk.vkDestroyPipelineCache(context_.device, context_.pipeline_cache, nullptr);
}

PipelineCache::Header PipelineCache::header_for(const std::vector<char>& data) const {
  const VkPhysicalDeviceProperties& device = context_.properties;
  Header header = {"aotc-pc",       data.size(),          checksum_of(data), device.vendorID,
                   device.deviceID, device.driverVersion, sizeof(void*),     {}};
  std::memcpy(header.uuid, device.pipelineCacheUUID, sizeof header.uuid);
  return header;
}

std::vector<char> PipelineCache::read_file() const {
  const File file(std::fopen(path_.c_str(), "rb"), close_file);
  Header header;
  if (!file || std::fread(&header, sizeof header, 1, file.get()) != 1 || std::fseek(file.get(), 0, SEEK_END) != 0 ||
      uint64_t(std::ftell(file.get())) - sizeof header != header.size ||
      std::fseek(file.get(), sizeof header, SEEK_SET) != 0)
    return {};
  std::vector<char> data(static_cast<size_t>(header.size));
  if (data.empty() || std::fread(data.data(), data.size(), 1, file.get()) != 1) return {};
  const Header expected = header_for(data);
  if (std::memcmp(&header, &expected, sizeof header) != 0) data.clear();
  return data;
}

// There is no fsync: a file that a power cut tears fails its checksum.
Status PipelineCache::write_file(const std::vector<char>& data) const {
  const std::string partial = join({path_, ".", std::chrono::steady_clock::now().time_since_epoch().count(), ".part"});
  const Header header = header_for(data);
  FILE* file = std::fopen(partial.c_str(), "wbx");
  bool is_whole =
      file && std::fwrite(&header, sizeof header, 1, file) == 1 && std::fwrite(data.data(), data.size(), 1, file) == 1;
  if (file) is_whole &= std::fclose(file) == 0;
  if (is_whole && replace_file(partial, path_)) return {};
  const Status status = fail(Code::io_error, {"cannot write the pipeline cache ", path_, ": ", std::strerror(errno)});
  if (file) std::remove(partial.c_str());
  return status;
}

Status PipelineCache::open(const std::string& path) {
  if (path.empty()) return {};
  path_ = path;
  const std::vector<char> data = read_file();
  auto create = make<VkPipelineCacheCreateInfo>(VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO);
  create.initialDataSize = data.size();
  create.pInitialData = data.empty() ? nullptr : data.data();
  if (!data.empty() &&
      vk.vkCreatePipelineCache(context_.device, &create, nullptr, &context_.pipeline_cache) == VK_SUCCESS) {
    saved_checksum_ = checksum_of(data);
    saved_compilations_ = 0;
    return {};
  }
  // Some drivers fail on data that they do not like, where they should ignore it.
  create.initialDataSize = 0;
  create.pInitialData = nullptr;
  AOTC_VK_MAKE(context_.pipeline_cache, vkCreatePipelineCache, context_.device, &create, nullptr);
  return {};
}

Status PipelineCache::save() {
  if (!context_.pipeline_cache || saved_compilations_ == context_.stats.compilations) return {};
  size_t size = 0;
  AOTC_VK(vkGetPipelineCacheData, context_.device, context_.pipeline_cache, &size, nullptr);
  std::vector<char> data(size);
  if (size) AOTC_VK(vkGetPipelineCacheData, context_.device, context_.pipeline_cache, &size, data.data());
  data.resize(size);
  if (size && checksum_of(data) != saved_checksum_) AOTC_TRY(write_file(data));
  saved_checksum_ = checksum_of(data);
  saved_compilations_ = context_.stats.compilations;
  return {};
}

}  // namespace aotc::vulkan
