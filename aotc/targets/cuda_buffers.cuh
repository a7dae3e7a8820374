// Slang's own buffers on CUDA, in place of the prelude's, which let an index reach any memory. Past the end, a load
// gives zero and a store is dropped.

#undef StructuredBuffer
#undef RWStructuredBuffer
#undef ByteAddressBuffer
#undef RWByteAddressBuffer

// Slang takes an element's address before it shows whether it will load or store, so one that is not there needs
// memory to stand in for it. Neighbouring threads get different places, and each use starts from zeros.
template <class T> __device__ __forceinline__ T* aotc_spare_element() {
  constexpr uint kPlaces = sizeof(T) < 16384 ? 16384 / sizeof(T) : 1;
  static __device__ __align__(16) char spare[kPlaces][sizeof(T)];
  const uint block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const uint thread = ((block * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  return (T*)memset(spare[thread % kPlaces], 0, sizeof(T));
}

template <class T> struct StructuredBuffer {
  __device__ __forceinline__ T& operator[](size_t index) const {
    if (index < count) return data[index];
    aotc_past_buffer(data, index, count);
    return *aotc_spare_element<T>();
  }
  __device__ __forceinline__ T& Load(size_t index) const { return (*this)[index]; }
  __device__ __forceinline__ void GetDimensions(uint32_t* elements, uint32_t* stride) const {
    *elements = uint32_t(count);
    *stride = uint32_t(sizeof(T));
  }

  T* data;
  size_t count;
};

template <class T> struct RWStructuredBuffer : StructuredBuffer<T> {};

// As on Vulkan, an offset is rounded down to a word, or to the scalar's size where that is less.
struct ByteAddressBuffer {
  template <class T> __device__ __forceinline__ T* find(size_t offset) const {
    offset &= ~size_t(alignof(T) < 4 ? alignof(T) - 1 : 3);
    if (offset < size && sizeof(T) <= size - offset) return (T*)((char*)data + offset);
    aotc_past_buffer(data, (offset < size ? size : offset) / 4, size / 4);
    return nullptr;
  }
  template <class T> __device__ __forceinline__ T Load(size_t offset) const {
    T value;
    if (const void* found = find<T>(offset))
      memcpy(&value, __builtin_assume_aligned(found, alignof(T) < 4 ? alignof(T) : 4), sizeof(T));
    else
      memset(&value, 0, sizeof(T));
    return value;
  }
  __device__ __forceinline__ uint Load(size_t offset) const { return Load<uint>(offset); }
  __device__ __forceinline__ uint2 Load2(size_t offset) const { return Load<uint2>(offset); }
  __device__ __forceinline__ uint3 Load3(size_t offset) const { return Load<uint3>(offset); }
  __device__ __forceinline__ uint4 Load4(size_t offset) const { return Load<uint4>(offset); }
  __device__ __forceinline__ void GetDimensions(uint32_t* bytes) const { *bytes = uint32_t(size); }
  template <class T> __device__ __forceinline__ RWStructuredBuffer<T> asStructuredBuffer() const {
    return {{(T*)data, size / sizeof(T)}};
  }

  uint32_t* data;
  size_t size;
};

// Slang gives a bool four bytes of a byte buffer.
template <> __device__ __forceinline__ bool ByteAddressBuffer::Load<bool>(size_t offset) const {
  return Load(offset) != 0;
}

struct RWByteAddressBuffer : ByteAddressBuffer {
  template <class T> __device__ __forceinline__ void Store(size_t offset, const T& value) const {
    if (void* found = find<T>(offset))
      memcpy(__builtin_assume_aligned(found, alignof(T) < 4 ? alignof(T) : 4), &value, sizeof(T));
  }
  __device__ __forceinline__ void Store(size_t offset, bool value) const { Store(offset, uint(value)); }
  __device__ __forceinline__ void Store2(size_t offset, uint2 words) const { Store(offset, words); }
  __device__ __forceinline__ void Store3(size_t offset, uint3 words) const { Store(offset, words); }
  __device__ __forceinline__ void Store4(size_t offset, uint4 words) const { Store(offset, words); }
  template <class T> __device__ __forceinline__ T* _getPtrAt(size_t offset) const {
    T* found = find<T>(offset);
    return found ? found : aotc_spare_element<T>();
  }
};
