// Textures and surfaces on CUDA. Slang's own functions move raw bytes whatever the format, so each
// handle here carries its format, and Slang's names are redirected to versions that convert.

struct AotcImage {
  unsigned long long handle;
  uint sides[3];
  uint format;  // the number of an aotc::Format

  __device__ uint channels() const { return 1u << format % 3; }
  __device__ uint kind() const { return format / 3; }
  __device__ uint channel_bytes() const { return 0x4214214211ull >> 4 * kind() & 15; }
  __device__ bool holds(int x, int y = 0, int z = 0) const {
    return uint(x) < sides[0] && (y == 0 || uint(y) < sides[1]) && (z == 0 || uint(z) < sides[2]);
  }
};
enum : uint { aotc_unorm8, aotc_snorm8, aotc_float16, aotc_float32, aotc_first_signed, aotc_first_unsigned = 7 };

__device__ __forceinline__ AotcImage aotc_image(uint low, uint high, uint width, uint height, uint depth, uint format) {
  return {(unsigned long long)high << 32 | low, {width, height, depth}, format};
}

template <class... Side> __device__ __forceinline__ void aotc_sides(AotcImage image, Side&... sides) {
  int axis = 0;
  ((sides = axis < 3 ? image.sides[axis] : 1, ++axis), ...);
}

// The channels of a Slang scalar or vector, and the 32-bit type that they pass through.
template <class T> struct AotcWide {
  using Type = int;
};
template <> struct AotcWide<uint> {
  using Type = uint;
};
template <> struct AotcWide<ushort> {
  using Type = uint;
};
template <> struct AotcWide<uchar> {
  using Type = uint;
};
template <> struct AotcWide<float> {
  using Type = float;
};
#ifdef SLANG_CUDA_ENABLE_HALF
template <> struct AotcWide<__half> {
  using Type = float;
};
#endif
template <class T, class = void> struct AotcTexel {
  using Channel = T;
};
template <class T> struct AotcTexel<T, decltype(void(T().x))> {
  using Channel = decltype(T().x);
};
template <class T> using AotcChannel = typename AotcTexel<T>::Channel;
template <class T> using AotcSample = typename AotcWide<AotcChannel<T>>::Type;
template <class T> constexpr uint aotc_count = sizeof(T) / sizeof(AotcChannel<T>);

#ifdef SLANG_CUDA_ENABLE_HALF
template <> constexpr uint aotc_count<__half3> = 3;  // it is padded to four
#endif

template <class T> struct AotcFour;
template <> struct AotcFour<float> {
  using Type = float4;
};
template <> struct AotcFour<int> {
  using Type = int4;
};
template <> struct AotcFour<uint> {
  using Type = uint4;
};
template <class T> using AotcSamples = typename AotcFour<AotcSample<T>>::Type;

// As on Vulkan, a channel that the format lacks is 0, and a missing alpha is 1.
template <class T, class Four> __device__ __forceinline__ T aotc_from_samples(Four four, uint channels) {
  const AotcSample<T> samples[4] = {four.x, four.y, four.z, four.w};
  T texel;
#pragma unroll
  for (uint c = 0; c < aotc_count<T>; ++c)
    ((AotcChannel<T>*)&texel)[c] = AotcChannel<T>(c < channels ? samples[c] : AotcSample<T>(c == 3));
  return texel;
}

// Texture objects convert formats themselves. Integer coordinates do not work in one dimension.
template <class T> __device__ __forceinline__ T aotc_sample(AotcImage image, float x, float level) {
  return aotc_from_samples<T>(tex1DLod<AotcSamples<T>>(image.handle, x, level), image.channels());
}
template <class T> __device__ __forceinline__ T aotc_sample(AotcImage image, float x, float y, float level) {
  return aotc_from_samples<T>(tex2DLod<AotcSamples<T>>(image.handle, x, y, level), image.channels());
}
template <class T> __device__ __forceinline__ T aotc_sample(AotcImage image, float x, float y, float z, float level) {
  return aotc_from_samples<T>(tex3DLod<AotcSamples<T>>(image.handle, x, y, z, level), image.channels());
}
// A fetch outside the image would clamp or wrap. An image has one level, so any other is outside it.
template <class T> __device__ __forceinline__ T aotc_fetch(AotcImage image, int x, int level) {
  if (level || !image.holds(x)) return {};
  return aotc_sample<T>(image, (x + 0.5f) / image.sides[0], 0.0f);
}
template <class T> __device__ __forceinline__ T aotc_fetch(AotcImage image, int x, int y, int level) {
  if (level || !image.holds(x, y)) return {};
  return aotc_from_samples<T>(tex2Dfetch_int<AotcSamples<T>>(image.handle, x, y, 0), image.channels());
}
template <class T> __device__ __forceinline__ T aotc_fetch(AotcImage image, int x, int y, int z, int level) {
  if (level || !image.holds(x, y, z)) return {};
  return aotc_from_samples<T>(tex3Dfetch_int<AotcSamples<T>>(image.handle, x, y, z, 0), image.channels());
}
// `T` is the texel, and the result is one channel of four texels.
template <class T> __device__ __forceinline__ auto aotc_gather(AotcImage image, float x, float y, int channel) {
  AotcSamples<T> four = tex2Dgather<AotcSamples<T>>(image.handle, x, y, channel);
  if (uint(channel) >= image.channels()) four.x = four.y = four.z = four.w = channel == 3;
  return aotc_from_samples<Vector<AotcChannel<T>, 4>>(four, 4);
}

// A surface is addressed in bytes along x, and moves 1 to 16 of them at once.
template <class Raw> __device__ __forceinline__ Raw aotc_raw(AotcImage image, int x) {
  return surf1Dread<Raw>(image.handle, x, cudaBoundaryModeZero);
}
template <class Raw> __device__ __forceinline__ Raw aotc_raw(AotcImage image, int x, int y) {
  return surf2Dread<Raw>(image.handle, x, y, cudaBoundaryModeZero);
}
template <class Raw> __device__ __forceinline__ Raw aotc_raw(AotcImage image, int x, int y, int z) {
  return surf3Dread<Raw>(image.handle, x, y, z, cudaBoundaryModeZero);
}
template <class Raw> __device__ __forceinline__ void aotc_set_raw(Raw raw, AotcImage image, int x) {
  surf1Dwrite<Raw>(raw, image.handle, x, cudaBoundaryModeZero);
}
template <class Raw> __device__ __forceinline__ void aotc_set_raw(Raw raw, AotcImage image, int x, int y) {
  surf2Dwrite<Raw>(raw, image.handle, x, y, cudaBoundaryModeZero);
}
template <class Raw> __device__ __forceinline__ void aotc_set_raw(Raw raw, AotcImage image, int x, int y, int z) {
  surf3Dwrite<Raw>(raw, image.handle, x, y, z, cudaBoundaryModeZero);
}

// The bits of each channel.
template <class... Rest> __device__ __forceinline__ uint4 aotc_channels(AotcImage image, int x, Rest... rest) {
  const uint width = image.channel_bytes(), size = width * image.channels();
  x *= size;
  uint4 words = {0, 0, 0, 0};
  if (size == 16)
    words = aotc_raw<uint4>(image, x, rest...);
  else if (size == 8) {
    const uint2 pair = aotc_raw<uint2>(image, x, rest...);
    words = {pair.x, pair.y, 0, 0};
  } else
    words.x = size == 4   ? aotc_raw<uint>(image, x, rest...)
              : size == 2 ? aotc_raw<ushort>(image, x, rest...)
                          : aotc_raw<uchar>(image, x, rest...);
  if (width == 4) return words;
  if (width == 2) return {words.x & 0xffff, words.x >> 16, words.y & 0xffff, words.y >> 16};
  return {words.x & 0xff, words.x >> 8 & 0xff, words.x >> 16 & 0xff, words.x >> 24};
}

template <class... Rest>
__device__ __forceinline__ void aotc_set_bytes(uint4 words, uint size, AotcImage image, int x, Rest... rest) {
  if (size == 16)
    aotc_set_raw(words, image, x, rest...);
  else if (size == 8)
    aotc_set_raw(uint2{words.x, words.y}, image, x, rest...);
  else if (size == 4)
    aotc_set_raw(words.x, image, x, rest...);
  else if (size == 2)
    aotc_set_raw(ushort(words.x), image, x, rest...);
  else
    aotc_set_raw(uchar(words.x), image, x, rest...);
}

template <class... Rest>
__device__ __forceinline__ void aotc_set_channels(uint4 bits, AotcImage image, int x, Rest... rest) {
  const uint width = image.channel_bytes(), size = width * image.channels();
  if (width == 2) bits = {(bits.x & 0xffff) | bits.y << 16, (bits.z & 0xffff) | bits.w << 16, 0, 0};
  if (width == 1) bits.x = (bits.x & 0xff) | (bits.y & 0xff) << 8 | (bits.z & 0xff) << 16 | bits.w << 24;
  aotc_set_bytes(bits, size, image, x * size, rest...);
}

__device__ __forceinline__ void aotc_decode(AotcImage image, uint bits, float& sample) {
  sample = image.kind() == aotc_unorm8    ? bits / 255.0f
           : image.kind() == aotc_snorm8  ? fmaxf((signed char)bits / 127.0f, -1.0f)
           : image.kind() == aotc_float16 ? aotc_widen(bits)
                                          : __uint_as_float(bits);
}
__device__ __forceinline__ void aotc_decode(AotcImage image, uint bits, int& sample) {
  const uint unused = 32 - 8 * image.channel_bytes();
  sample = int(bits << unused) >> unused;
}
__device__ __forceinline__ void aotc_decode(AotcImage, uint bits, uint& sample) { sample = bits; }

__device__ __forceinline__ uint aotc_encode(AotcImage image, float sample) {
  if (image.kind() == aotc_float32) return __float_as_uint(sample);
  if (image.kind() == aotc_float16) return aotc_narrow(sample);
  const bool is_signed = image.kind() == aotc_snorm8;
  const float clamped = sample != sample ? 0.0f : fminf(fmaxf(sample, is_signed ? -1.0f : 0.0f), 1.0f);
  return uint(__float2int_rn(clamped * (is_signed ? 127.0f : 255.0f)));
}
__device__ __forceinline__ uint aotc_encode(AotcImage, int sample) { return uint(sample); }
__device__ __forceinline__ uint aotc_encode(AotcImage, uint sample) { return sample; }

// A surface tests its own bounds, but only after x is scaled to bytes, which can wrap.
template <class T, class... Rest> __device__ __forceinline__ T aotc_load_texel(AotcImage image, int x, Rest... rest) {
  if (!image.holds(x, rest...)) return {};
  const uint4 bits = aotc_channels(image, x, rest...);
  AotcSamples<T> four;
  aotc_decode(image, bits.x, four.x);
  aotc_decode(image, bits.y, four.y);
  aotc_decode(image, bits.z, four.z);
  aotc_decode(image, bits.w, four.w);
  return aotc_from_samples<T>(four, image.channels());
}

template <class T, class... Rest>
__device__ __forceinline__ void aotc_store_texel(T texel, AotcImage image, int x, Rest... rest) {
  if (!image.holds(x, rest...)) return;
  uint bits[4] = {};
#pragma unroll
  for (uint c = 0; c < aotc_count<T>; ++c) bits[c] = aotc_encode(image, AotcSample<T>(((AotcChannel<T>*)&texel)[c]));
  aotc_set_channels({bits[0], bits[1], bits[2], bits[3]}, image, x, rest...);
}

template <class T> __device__ __forceinline__ T aotc_surface_read(AotcImage image, int x, cudaSurfaceBoundaryMode) {
  return aotc_load_texel<T>(image, x);
}
template <class T>
__device__ __forceinline__ T aotc_surface_read(AotcImage image, int x, int y, cudaSurfaceBoundaryMode) {
  return aotc_load_texel<T>(image, x, y);
}
template <class T>
__device__ __forceinline__ T aotc_surface_read(AotcImage image, int x, int y, int z, cudaSurfaceBoundaryMode) {
  return aotc_load_texel<T>(image, x, y, z);
}
template <class T>
__device__ __forceinline__ void aotc_surface_write(T texel, AotcImage image, int x, cudaSurfaceBoundaryMode) {
  aotc_store_texel(texel, image, x);
}
template <class T>
__device__ __forceinline__ void aotc_surface_write(T texel, AotcImage image, int x, int y, cudaSurfaceBoundaryMode) {
  aotc_store_texel(texel, image, x, y);
}
template <class T>
__device__ __forceinline__ void aotc_surface_write(T texel, AotcImage image, int x, int y, int z,
                                                   cudaSurfaceBoundaryMode) {
  aotc_store_texel(texel, image, x, y, z);
}

// Texture tensors. One lane of a texel can be written by itself here.
__device__ __forceinline__ AotcImage aotc_image(FixedArray<uint, 6> words) {
  return aotc_image(words[0], words[1], words[2], words[3], words[4], words[5]);
}
__device__ __forceinline__ uint4 aotc_sampled_texel(AotcImage image, int3 at) {
  return aotc_fetch<uint4>(image, at.x, at.y, at.z, 0);
}
__device__ __forceinline__ uint4 aotc_surface_texel(AotcImage image, int3 at) {
  return aotc_channels(image, at.x, at.y, at.z);
}
__device__ __forceinline__ void aotc_set_surface_texel(AotcImage image, int3 at, uint4 lanes) {
  aotc_set_channels(lanes, image, at.x, at.y, at.z);
}
__device__ __forceinline__ void aotc_set_surface_lane(AotcImage image, int3 at, int lane, uint bits) {
  const uint width = image.channel_bytes();
  aotc_set_bytes({bits, 0, 0, 0}, width, image, (at.x * 4 + lane) * width, at.y, at.z);
}

#define CUtexObject AotcImage
#define CUsurfObject AotcImage
#define tex1DLod aotc_sample
#define tex2DLod aotc_sample
#define tex3DLod aotc_sample
#define tex1Dfetch_int aotc_fetch
#define tex2Dfetch_int aotc_fetch
#define tex3Dfetch_int aotc_fetch
#define tex2Dgather aotc_gather
#define surf1Dread aotc_surface_read
#define surf2Dread aotc_surface_read
#define surf3Dread aotc_surface_read
#define surf1Dwrite aotc_surface_write
#define surf2Dwrite aotc_surface_write
#define surf3Dwrite aotc_surface_write
#define surf1Dread_convert aotc_surface_read
#define surf2Dread_convert aotc_surface_read
#define surf3Dread_convert aotc_surface_read
#define surf1Dwrite_convert aotc_surface_write
#define surf2Dwrite_convert aotc_surface_write
#define surf3Dwrite_convert aotc_surface_write
