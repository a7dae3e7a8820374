// What NVRTC provides to a kernel, for the host's compiler. Only one thread runs at a time.
#pragma once

#define __CUDA_NO_HALF2_OPERATORS__  // as Slang's prelude asks
#include <cuda_fp16.h>
#include <math.h>
#include <string.h>
#include <surface_types.h>
#include <texture_types.h>
#include <vector_functions.h>

#include <type_traits>

#include "machine.hpp"

#undef __shared__
#define __shared__ static
#undef __launch_bounds__
#define __launch_bounds__(...)
#define __CUDA_ARCH__ 530
#define STAND_IN_ASM(...) stand_in::fault("it runs inline PTX that the stand-in does not know")

namespace stand_in {

inline uint3 to_uint3(Index index) { return {index.x, index.y, index.z}; }

inline unsigned lane() {
  return ((current.thread.z * current.block_size.y + current.thread.y) * current.block_size.x + current.thread.x) % 32;
}

template <class To, class From> To bits_as(From from) {
  To to{};
  memcpy(&to, &from, sizeof to < sizeof from ? sizeof to : sizeof from);
  return to;
}

template <class T> T shuffle(unsigned mask, T value, unsigned from) {
  return bits_as<T>(exchange(mask, bits_as<uint64_t>(value))[from % 32]);
}

template <class T> T replace(T* address, T value) {
  const T old = *address;
  *address = value;
  return old;
}

template <class Four>
constexpr Reads reads = std::is_same_v<Four, float4> ? Reads::floats
                        : std::is_same_v<Four, int4> ? Reads::signed_integers
                                                     : Reads::unsigned_integers;

template <class Four, int N> Four fetched(uint64_t texture, const int (&at)[N]) {
  static_assert(sizeof(Four) == 16);
  Four samples;
  fetch(texture, N, at, reads<Four>, &samples);
  return samples;
}

template <class Four, int N> Four sampled(uint64_t texture, const float (&at)[N]) {
  static_assert(sizeof(Four) == 16);
  Four samples;
  sample(texture, N, at, reads<Four>, &samples);
  return samples;
}

template <class T, int N> T read_surface(uint64_t surface, const int (&at)[N]) {
  T value{};
  if (const char* bytes = surface_bytes(surface, N, at, sizeof value)) memcpy(&value, bytes, sizeof value);
  return value;
}

template <class T, int N> void write_surface(T value, uint64_t surface, const int (&at)[N]) {
  if (char* bytes = surface_bytes(surface, N, at, sizeof value)) memcpy(bytes, &value, sizeof value);
}

// These take the place of the prelude's tex2Dfetch_int and tex3Dfetch_int, which are inline PTX.
template <class Four> Four fetch_2d(uint64_t texture, int x, int y, int) { return fetched<Four>(texture, {x, y}); }
template <class Four> Four fetch_3d(uint64_t texture, int x, int y, int z, int) {
  return fetched<Four>(texture, {x, y, z});
}

// Parameters lie in one block, each at its own alignment.
template <class... P> constexpr size_t block_size(void (*)(P...)) {
  size_t end = 0;
  ((end = (end + alignof(P) - 1) / alignof(P) * alignof(P) + sizeof(P)), ...);
  return end;
}

template <class P> P take(const char* block, size_t& at) {
  P parameter;
  at = (at + alignof(P) - 1) / alignof(P) * alignof(P) + sizeof(P);
  memcpy(&parameter, block + at - sizeof(P), sizeof(P));
  return parameter;
}

template <class... P> void call(void (*entry)(P...), const char* block) {
  struct InOrder {  // braces evaluate their items from left to right
    InOrder(void (*function)(P...), P... parameters) { function(parameters...); }
  };
  size_t at = 0;
  InOrder{entry, take<P>(block, at)...};
}

}  // namespace stand_in

#define STAND_IN_EXPORT(entry)                                                                 \
  extern "C" __attribute__((visibility("default"))) const stand_in::Kernel stand_in_kernel = { \
      [](const char* block) { stand_in::call(entry, block); }, stand_in::block_size(entry)};

#define threadIdx stand_in::to_uint3(stand_in::current.thread)
#define blockIdx stand_in::to_uint3(stand_in::current.block)
#define blockDim stand_in::to_uint3(stand_in::current.block_size)
#define gridDim stand_in::to_uint3(stand_in::current.grid_size)

// Memory

inline void* __cvta_global_to_generic(uint64_t address) { return stand_in::reach(address); }
template <class T> T __ldg(const T* address) { return *address; }
inline void __threadfence() {}
inline void __threadfence_block() {}
inline void __syncthreads() { stand_in::barrier(); }

#define STAND_IN_ATOMIC(name, result)                                                                        \
  template <class T>                                                                                         \
  std::enable_if_t<!std::is_class_v<T> || sizeof(T) == 2, T> name(T* address, std::common_type_t<T> value) { \
    return stand_in::replace<T>(address, result);                                                            \
  }
STAND_IN_ATOMIC(atomicAdd, *address + value)
STAND_IN_ATOMIC(atomicSub, *address - value)
STAND_IN_ATOMIC(atomicMin, value < *address ? value : *address)
STAND_IN_ATOMIC(atomicMax, value > *address ? value : *address)
STAND_IN_ATOMIC(atomicAnd, *address& value)
STAND_IN_ATOMIC(atomicOr, *address | value)
STAND_IN_ATOMIC(atomicXor, *address ^ value)
STAND_IN_ATOMIC(atomicExch, value)
template <class T> T atomicCAS(T* address, std::common_type_t<T> expected, std::common_type_t<T> value) {
  return stand_in::replace(address, *address == expected ? value : *address);
}

// Arithmetic

inline float __int_as_float(int bits) { return stand_in::bits_as<float>(bits); }
inline float __uint_as_float(unsigned bits) { return stand_in::bits_as<float>(bits); }
inline int __float_as_int(float value) { return stand_in::bits_as<int>(value); }
inline unsigned __float_as_uint(float value) { return stand_in::bits_as<unsigned>(value); }
inline double __longlong_as_double(long long bits) { return stand_in::bits_as<double>(bits); }
inline long long __double_as_longlong(double value) { return stand_in::bits_as<long long>(value); }
inline int __float2int_rn(float value) { return int(nearbyintf(value)); }
// PTX's conversions saturate and give 0 for NaN, which x86's do not.
inline int __float2int_rz(float value) { return value != value ? 0 : int(fmin(fmax(value, -0x1p31), 0x1p31 - 1)); }
inline unsigned __float2uint_rz(float value) { return unsigned(fmin(fmax(value, 0.0), 0x1p32 - 1)); }
inline unsigned __umulhi(unsigned a, unsigned b) { return unsigned(uint64_t(a) * b >> 32); }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __popcll(uint64_t bits) { return __builtin_popcountll(bits); }
inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline int __ffsll(long long bits) { return __builtin_ffsll(bits); }
inline int __clz(int bits) { return bits ? __builtin_clz(bits) : 32; }
inline int __clzll(long long bits) { return bits ? __builtin_clzll(bits) : 64; }
inline uint64_t __brevll(uint64_t bits) {
  uint64_t reversed = 0;
  for (int i = 0; i < 64; ++i) reversed |= (bits >> i & 1) << (63 - i);
  return reversed;
}
inline unsigned __brev(unsigned bits) { return unsigned(__brevll(bits) >> 32); }
inline float rsqrtf(float value) { return 1 / sqrtf(value); }
inline double rsqrt(double value) { return 1 / sqrt(value); }

#define STAND_IN_HALF(name) \
  inline __half h##name(__half value) { return name##f(value); }
STAND_IN_HALF(ceil)
STAND_IN_HALF(floor)
STAND_IN_HALF(rint)
STAND_IN_HALF(trunc)
STAND_IN_HALF(sin)
STAND_IN_HALF(cos)
STAND_IN_HALF(exp)
STAND_IN_HALF(exp2)
STAND_IN_HALF(log)
STAND_IN_HALF(log2)
STAND_IN_HALF(log10)
STAND_IN_HALF(sqrt)
STAND_IN_HALF(rsqrt)
inline __half __hfma(__half a, __half b, __half c) { return __double2half(double(float(a)) * float(b) + float(c)); }

// Warps

inline unsigned __activemask() { return stand_in::active_lanes(); }
inline void __syncwarp(unsigned mask = ~0u) { stand_in::exchange(mask, 0); }
template <class T> unsigned __match_any_sync(unsigned mask, T value) {
  const uint64_t own = stand_in::bits_as<uint64_t>(value), *values = stand_in::exchange(mask, own);
  unsigned matches = 0;
  for (unsigned i = 0; i < 32; ++i) matches |= unsigned(values[i] == own) << i;
  return matches & mask;
}
template <class T> unsigned __match_all_sync(unsigned mask, T value, int* all) {
  return (*all = __match_any_sync(mask, value) == mask) ? mask : 0;
}
inline unsigned __ballot_sync(unsigned mask, int vote) {
  const uint64_t* votes = stand_in::exchange(mask, vote != 0);
  unsigned ballot = 0;
  for (unsigned i = 0; i < 32; ++i) ballot |= unsigned(votes[i]) << i;
  return ballot;
}
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }
template <class T> T __shfl_sync(unsigned mask, T value, int from) { return stand_in::shuffle(mask, value, from); }
template <class T> T __shfl_xor_sync(unsigned mask, T value, int bits) {
  return stand_in::shuffle(mask, value, stand_in::lane() ^ bits);
}
template <class T> T __shfl_up_sync(unsigned mask, T value, unsigned by) {
  return stand_in::shuffle(mask, value, stand_in::lane() - (stand_in::lane() >= by ? by : 0));
}
template <class T> T __shfl_down_sync(unsigned mask, T value, unsigned by) {
  return stand_in::shuffle(mask, value, stand_in::lane() + (stand_in::lane() + by < 32 ? by : 0));
}

// Textures and surfaces

template <class T> T tex1DLod(cudaTextureObject_t texture, float x, float) {
  return stand_in::sampled<T>(texture, {x});
}
template <class T> T tex2DLod(cudaTextureObject_t texture, float x, float y, float) {
  return stand_in::sampled<T>(texture, {x, y});
}
template <class T> T tex3DLod(cudaTextureObject_t texture, float x, float y, float z, float) {
  return stand_in::sampled<T>(texture, {x, y, z});
}
template <class T> T tex2Dgather(cudaTextureObject_t texture, float x, float y, int channel) {
  const float at[] = {x, y};
  T samples;
  stand_in::gather(texture, at, channel, stand_in::reads<T>, &samples);
  return samples;
}

template <class T> struct __nv_isurf_trait {};

#define STAND_IN_LIST(...) __VA_ARGS__
#define STAND_IN_SURFACE(name, parameters, coordinates)                                                             \
  template <class T> T name##read(cudaSurfaceObject_t surface, STAND_IN_LIST parameters, cudaSurfaceBoundaryMode) { \
    return stand_in::read_surface<T>(surface, {STAND_IN_LIST coordinates});                                         \
  }                                                                                                                 \
  template <class T>                                                                                                \
  void name##write(T value, cudaSurfaceObject_t surface, STAND_IN_LIST parameters, cudaSurfaceBoundaryMode) {       \
    stand_in::write_surface(value, surface, {STAND_IN_LIST coordinates});                                           \
  }
STAND_IN_SURFACE(surf1D, (int x), (x))
STAND_IN_SURFACE(surf2D, (int x, int y), (x, y))
STAND_IN_SURFACE(surf3D, (int x, int y, int z), (x, y, z))
// The prelude specialises these too. No array has four or five dimensions, so using one faults.
STAND_IN_SURFACE(surf1DLayered, (int x, int layer), (x, 0, 0, layer))
STAND_IN_SURFACE(surf2DLayered, (int x, int y, int layer), (x, y, 0, layer))
STAND_IN_SURFACE(surfCubemap, (int x, int y, int face), (x, y, 0, face))
STAND_IN_SURFACE(surfCubemapLayered, (int x, int y, int face), (x, y, 0, 0, face))
