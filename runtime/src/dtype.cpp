#include "aotc/dtype.hpp"

#include <cmath>
#include <cstring>

#include "aotc/format.hpp"
#include "message.hpp"

namespace aotc {

using detail::join;

half::half(float value) {
  uint32_t word;
  std::memcpy(&word, &value, sizeof word);
  const uint32_t sign = word >> 16 & 0x8000, magnitude = word & 0x7fffffff;
  uint32_t rest;
  if (magnitude > 0x7f800000) {
    rest = 0x7e00;
  } else if (magnitude >= 0x477ff000) {  // 65520 and up
    rest = 0x7c00;
  } else if (magnitude < 0x38800000) {  // subnormal: a whole number of 2^-24
    rest = uint32_t(std::nearbyint(std::fabs(value) * 0x1p24f));
  } else {
    rest = (magnitude - 0x38000000 + 0xfff + (magnitude >> 13 & 1)) >> 13;
  }
  bits = uint16_t(sign | rest);
}

half::operator float() const {
  const int exponent = bits >> 10 & 31, mantissa = bits & 1023;
  const float magnitude = exponent == 31  ? (mantissa ? NAN : INFINITY)
                          : exponent == 0 ? std::ldexp(float(mantissa), -24)
                                          : std::ldexp(float(mantissa + 1024), exponent - 25);
  return bits & 0x8000 ? -magnitude : magnitude;
}

std::string describe(const DType& dtype) {
  if (dtype.scalar != Scalar::none) return dtype.name;
  std::string text = join({dtype.name ? dtype.name : "struct", " {"});
  for (const Field& field : dtype.fields) {
    text += join({&field == dtype.fields.begin() ? "" : ", ", field.name, ": ", describe(*field.dtype)});
    if (!field.dims.empty()) text += join({field.dims});
    text += join({" at ", field.offset});
  }
  return join({text, "} of ", dtype.size, " bytes"});
}

namespace {

struct ChannelKind {
  const char* suffix;
  const DType& host;
  const DType& sample;
};

const ChannelKind& channel_kind(Format format) {
  using namespace dtypes;
  static constexpr ChannelKind kinds[] = {
      {"8", uint8, float32},    {"8_snorm", int8, float32}, {"16f", float16, float32}, {"32f", float32, float32},
      {"8i", int8, int32},      {"16i", int16, int32},      {"32i", int32, int32},     {"8ui", uint8, uint32},
      {"16ui", uint16, uint32}, {"32ui", uint32, uint32}};
  return kinds[int(format) / 3];
}

}  // namespace

const DType& channel_dtype(Format format) { return channel_kind(format).host; }
const DType& sample_dtype(Format format) { return channel_kind(format).sample; }

std::string format_name(Format format) {
  return join({std::string_view("rgba", size_t(channel_count(format))), channel_kind(format).suffix});
}

Result<Format> format_named(std::string_view name) {
  std::string known;
  for (int format = 0; format < int(Format::none); ++format) {
    if (name == format_name(Format(format))) return Format(format);
    known += join({format ? ", " : "", format_name(Format(format))});
  }
  return fail(Code::invalid_argument, {"'", name, "' is not a format; choose from ", known});
}

}  // namespace aotc
