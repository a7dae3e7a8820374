// What comes before Slang's prelude.

// cuda_buffers.cuh gives these names to its own types.
#define StructuredBuffer SlangStructuredBuffer
#define RWStructuredBuffer SlangRWStructuredBuffer
#define ByteAddressBuffer SlangByteAddressBuffer
#define RWByteAddressBuffer SlangRWByteAddressBuffer

// Each kernel's source defines these two, with a macro from cuda_reports.cuh.
__device__ __forceinline__ void aotc_past_buffer(const void* data, unsigned long long index, unsigned long long count);
__device__ __forceinline__ unsigned long long aotc_array_index(unsigned long long index, unsigned long long count);
#define SLANG_BOUND_CHECK_FIXED_ARRAY(index, count) index = aotc_array_index(index, count);
