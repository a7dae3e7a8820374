// Tensor memory on CUDA, behind the functions in the Slang module's memory.slangh.

template <class T> __device__ __forceinline__ T* aotc_global(uint64_t address) {
  return (T*)__cvta_global_to_generic(address);
}

// Plain loads: the read-only cache would return stale values in an in-place call.
__device__ __forceinline__ uint aotc_read(uint64_t address, uint size) {
  return size == 4   ? *aotc_global<uint>(address)
         : size == 2 ? *aotc_global<ushort>(address)
                     : *aotc_global<uchar>(address);
}

__device__ __forceinline__ void aotc_write(uint64_t address, uint size, uint bits) {
  if (size == 4)
    *aotc_global<uint>(address) = bits;
  else if (size == 2)
    *aotc_global<ushort>(address) = ushort(bits);
  else
    *aotc_global<uchar>(address) = uchar(bits);
}

__device__ __forceinline__ uint2 aotc_read_pair(uint64_t address) {
  const uint64_t bits = *aotc_global<uint64_t>(address);
  return {uint(bits), uint(bits >> 32)};
}

__device__ __forceinline__ void aotc_write_pair(uint64_t address, uint2 bits) {
  *aotc_global<uint64_t>(address) = uint64_t(bits.y) << 32 | bits.x;
}

// A uint2 or uint4, in one access where the address allows. A tensor's elements nearly always all do, or all do not.
template <class Words> __device__ __forceinline__ Words aotc_read_words(uint64_t address) {
  if (address % sizeof(Words) == 0) return *aotc_global<Words>(address);
  Words words;
  for (uint i = 0; i < sizeof(Words) / 4; ++i) ((uint*)&words)[i] = aotc_global<uint>(address)[i];
  return words;
}

// As 64-bit halves, or else NVRTC takes this for the same stores as the unaligned ones, and keeps only those.
__device__ __forceinline__ void aotc_write_aligned(uint64_t address, uint2 words) { aotc_write_pair(address, words); }
__device__ __forceinline__ void aotc_write_aligned(uint64_t address, uint4 words) {
  *aotc_global<ulonglong2>(address) = {uint64_t(words.y) << 32 | words.x, uint64_t(words.w) << 32 | words.z};
}

template <class Words> __device__ __forceinline__ void aotc_write_words(uint64_t address, Words words) {
  if (address % sizeof(Words) == 0)
    aotc_write_aligned(address, words);
  else
    for (uint i = 0; i < sizeof(Words) / 4; ++i) aotc_global<uint>(address)[i] = ((uint*)&words)[i];
}

// The cases follow AotcAtomic.
__device__ __forceinline__ uint aotc_atomic(uint64_t address, int operation, uint bits, uint expected) {
  uint* word = aotc_global<uint>(address);
  switch (operation) {
    case 0: return atomicAdd(word, bits);
    case 1: return atomicMin(word, bits);
    case 2: return atomicMax(word, bits);
    case 3: return atomicExch(word, bits);
    case 4: return atomicCAS(word, expected, bits);
    case 5: return atomicAnd(word, bits);
    default: return atomicOr(word, bits);
  }
}

__device__ __forceinline__ float aotc_widen(uint bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(ushort(bits)));
  return value;
}

__device__ __forceinline__ uint aotc_narrow(float value) {
  ushort bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

template <class Buffer> __device__ __forceinline__ Buffer aotc_buffer(uint64_t address, uint64_t count) {
  return {(decltype(Buffer().data))address, size_t(count)};
}

template <class T, int kSize> __device__ __forceinline__ void aotc_check_size() {
  static_assert(sizeof(T) == kSize, "a buffer's elements are not laid out as reflected");
}

// Slang reads buffers and globals through the read-only cache, which is stale in an in-place call
// and cannot reach shared memory.
#define __ldg(pointer) (*(pointer))
