// Texel formats and samplers.
#pragma once

#include <string>
#include <string_view>

#include "aotc/dtype.hpp"
#include "aotc/status.hpp"

namespace aotc {

// Each row is one kind of channel, with 1, 2 and 4 channels.
enum class Format : uint8_t {
  r8,
  rg8,
  rgba8,
  r8_snorm,
  rg8_snorm,
  rgba8_snorm,
  r16f,
  rg16f,
  rgba16f,
  r32f,
  rg32f,
  rgba32f,
  r8i,
  rg8i,
  rgba8i,
  r16i,
  rg16i,
  rgba16i,
  r32i,
  rg32i,
  rgba32i,
  r8ui,
  rg8ui,
  rgba8ui,
  r16ui,
  rg16ui,
  rgba16ui,
  r32ui,
  rg32ui,
  rgba32ui,
  none
};

constexpr int channel_count(Format format) { return 1 << (int(format) % 3); }
const DType& channel_dtype(Format format);  // as the host holds a channel
const DType& sample_dtype(Format format);   // as a kernel sees it: float32, int32 or uint32
std::string format_name(Format format);
Result<Format> format_named(std::string_view name);

enum class Filter : uint8_t { nearest, linear };
enum class Address : uint8_t { clamp, repeat, mirror };

struct Sampler {
  Filter filter = Filter::nearest;
  Address address = Address::clamp;
};

}  // namespace aotc
