// slang-torch's TensorView, DiffTensorView and thread queries, which Slang has for CUDA alone.
// aotc imports this into each file that names one of them, where the types hide Slang's own and
// the queries are renamed.
module aotc_torch;

import aotc;

// The entry point sets these.
public static uint3 aotc_thread_in_block;
public static uint3 aotc_block;
public static uint3 aotc_block_size;

public uint3 aotc_cudaThreadIdx() { return aotc_thread_in_block; }
public uint3 aotc_cudaBlockIdx() { return aotc_block; }
public uint3 aotc_cudaBlockDim() { return aotc_block_size; }

// Unlike a Tensor's, a vector index here follows the shape's order.
#define VIEW(View, Place)                                                                              \
    public View<5> aotc_view;                                                                          \
    public uint aotc_rank;                                                                             \
    public uint dims() { return aotc_rank; }                                                           \
    public uint size(uint dimension) { return aotc_view.shape[dimension]; }                            \
    Place place<let N : int>(vector<uint, N> index, uint fifth = 0)                                    \
    {                                                                                                  \
        AotcBounds bounds = {};                                                                        \
        [ForceUnroll] for (int d = 0; d < N; ++d) bounds.index[d] = int(index[d]);                     \
        bounds.index[4] = int(fifth);                                                                  \
        return aotc_view.locate(bounds);                                                               \
    }                                                                                                  \
    Place place(uint a) { return place(vector<uint, 1>(a)); }
#define EACH_INDEX(methods)                                                                 \
    methods(place(a), uint a)                                                         \
    methods(place(uint2(a, b)), uint a, uint b)                                       \
    methods(place(uint3(a, b, c)), uint a, uint b, uint c)                            \
    methods(place(uint4(a, b, c, d)), uint a, uint b, uint c, uint d)                 \
    methods(place(uint4(a, b, c, d), e), uint a, uint b, uint c, uint d, uint e)      \
    methods(place(index), uint2 index)                                                \
    methods(place(index), uint3 index)                                                \
    methods(place(index), uint4 index)
#define ACCESS(at, ...)                                                  \
    METHOD public T load(__VA_ARGS__) { return READ<T>(at); }                      \
    METHOD public void store(__VA_ARGS__, T value) { WRITE<T>(at, value); }        \
    public __subscript(__VA_ARGS__) -> T                                           \
    {                                                                              \
        METHOD get { return READ<T>(at); }                                         \
        METHOD [nonmutating] set { WRITE<T>(at, newValue); }                       \
    }

#define METHOD
#define READ aotc_load
#define WRITE aotc_store
#define ATOMIC(name, at, ...) \
    public void Interlocked##name(__VA_ARGS__, T value, out T old) { old = aotc_combine<T>(at, AotcAtomic.name, value); }
#define ATOMICS(at, ...)                                                                            \
    ATOMIC(Add, at, __VA_ARGS__) ATOMIC(Min, at, __VA_ARGS__) ATOMIC(Max, at, __VA_ARGS__)                    \
    public void InterlockedExchange(__VA_ARGS__, T value, out T old)                                          \
    {                                                                                                         \
        old = aotc_exchange<T>(at, AotcAtomic.Exchange, value, value);                                        \
    }

public struct TensorView<T>
{
    VIEW(AotcView, AotcAddress)
    EACH_INDEX(ACCESS)
    EACH_INDEX(ATOMICS)
}

#undef METHOD
#undef READ
#undef WRITE
#define METHOD [Differentiable]
#define READ aotc_diff_read
#define WRITE aotc_diff_write
#define ONCE(at, ...)                                                    \
    METHOD public T loadOnce(__VA_ARGS__) { return READ<T>(at); }                  \
    METHOD public void storeOnce(__VA_ARGS__, T value) { WRITE<T>(at, value); }

public struct DiffTensorView<T : __BuiltinFloatingPointType = float>
{
    VIEW(AotcDiffView, AotcDiffPlace)
    EACH_INDEX(ACCESS)
    EACH_INDEX(ONCE)
}
