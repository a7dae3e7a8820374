// Fills in the runtime's FaultRecord.

// Only the first thread to get here reports.
__device__ __forceinline__ void aotc_report_index(uint64_t record, uint fault, uint rank, FixedArray<uint, 8> shape,
                                                  FixedArray<int, 8> index) {
  uint* words = aotc_global<uint>(record);
  if (atomicExch(words + 1, 1u) != 0) return;
  words[2] = fault;
  words[3] = rank;
#pragma unroll
  for (int d = 0; d < 8; ++d) {
    words[4 + d] = shape.m_data[d];
    words[12 + d] = uint(index.m_data[d]);
  }
}

// What a buffer or an array needs in order to report. Every thread of a block writes the same here as it starts.
template <int kBuffers> struct AotcWatch {
  __device__ __forceinline__ void report(uint fault, uint64_t index, uint64_t count) const {
    aotc_report_index(record, fault, 1, {uint(count)}, {int(index)});
  }
  __device__ __forceinline__ void report_buffer(const void* data, uint64_t index, uint64_t count) const {
    for (int i = 0; i < kBuffers; ++i)
      if (addresses[i] == uint64_t(data)) return report(faults[i], index, count);
  }

  uint64_t record, addresses[kBuffers + 1];
  uint array_fault, faults[kBuffers + 1];
};

#define AOTC_WITHOUT_WATCH                                                                                       \
  __device__ __forceinline__ void aotc_past_buffer(const void*, unsigned long long, unsigned long long) {}       \
  __device__ __forceinline__ unsigned long long aotc_array_index(unsigned long long index, unsigned long long) { \
    return index;                                                                                                \
  }

// For --checked. An index outside an array goes to its first element.
#define AOTC_WITH_WATCH(buffers)                                                                                       \
  __shared__ AotcWatch<buffers> aotc_watched;                                                                          \
  __device__ __forceinline__ void aotc_watch(uint64_t record, uint array_fault) {                                      \
    aotc_watched.record = record;                                                                                      \
    aotc_watched.array_fault = array_fault;                                                                            \
  }                                                                                                                    \
  __device__ __forceinline__ void aotc_watch_buffer(uint number, uint64_t address, uint fault) {                       \
    aotc_watched.addresses[number] = address;                                                                          \
    aotc_watched.faults[number] = fault;                                                                               \
  }                                                                                                                    \
  __device__ __forceinline__ void aotc_past_buffer(const void* data, unsigned long long index,                         \
                                                   unsigned long long count) {                                         \
    aotc_watched.report_buffer(data, index, count);                                                                    \
  }                                                                                                                    \
  __device__ __forceinline__ unsigned long long aotc_array_index(unsigned long long index, unsigned long long count) { \
    if (index < count) return index;                                                                                   \
    aotc_watched.report(aotc_watched.array_fault, index, count);                                                       \
    return 0;                                                                                                          \
  }
