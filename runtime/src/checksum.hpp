// Keeps embedded code that was changed after the build from the driver, which would trust it.
#pragma once

#include "aotc/status.hpp"
#include "aotc/tables.hpp"

namespace aotc::detail {

// Of a Program or a CudaImage.
template <class Image> bool is_intact(const Image& image) {
  if (!image.checksum) return true;
  uint32_t crc = UINT32_MAX;
  for (const uint8_t byte : Span<uint8_t>(static_cast<const uint8_t*>(image.code), image.code_size + 1)) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1) * 0xedb88320u;
  }
  return ~crc == image.checksum;
}

inline Status check_intact(const tables::Program& program) {
  bool intact = is_intact(program);
  for (const tables::CudaImage& image : program.images) intact &= is_intact(image);
  if (intact) return {};
  return {Code::bad_bundle, "its code is damaged: the checksum is not the one it was built with; rebuild the bundle"};
}

}  // namespace aotc::detail
