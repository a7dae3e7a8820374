// Serves `import slangpy;`: SlangPy's tensor types are aotc's, with its interfaces and other names added.
module slangpy;

__exported import aotc;

// aotc works out how to add any element's gradient, so it never calls these. A source's own
// implementations are written in terms of them, though, and must compile.
public interface IAtomicAddable
{
    public static void atomicAdd(RWByteAddressBuffer buffer, uint address, This value);
    public static void atomicAdd(This* buffer, uint element, This value);
}
#define ADDABLE(Type, method)                                                                                   \
    public extension Type : IAtomicAddable                                                                      \
    {                                                                                                           \
        public static void atomicAdd(RWByteAddressBuffer buffer, uint address, Type value) { method; }          \
        public static void atomicAdd(Type* buffer, uint element, Type value) { __atomic_add(buffer[element], value); } \
    }
ADDABLE(float, buffer.InterlockedAddF32(address, value))
ADDABLE(half, half old; buffer.InterlockedAddF16(address, value, old))
ADDABLE(int, buffer.InterlockedAdd(address, asuint(value)))
ADDABLE(uint, buffer.InterlockedAdd(address, value))
ADDABLE(int64_t, buffer.InterlockedAddI64(address, value))
#define EACH_ADDABLE(...)                                                                              \
    public extension<T : IAtomicAddable, let N : int> __VA_ARGS__ : IAtomicAddable                     \
    {                                                                                                  \
        public static void atomicAdd(RWByteAddressBuffer buffer, uint address, This value)             \
        {                                                                                              \
            for (int i = 0; i < N; ++i) T.atomicAdd(buffer, address + i * sizeof(T), value[i]);        \
        }                                                                                              \
        public static void atomicAdd(This* buffer, uint element, This value)                           \
        {                                                                                              \
            for (int i = 0; i < N; ++i) T.atomicAdd((T*)(buffer + element), i, value[i]);              \
        }                                                                                              \
    }
EACH_ADDABLE(vector<T, N>)
EACH_ADDABLE(T[N])

#define INDEX I : __BuiltinIntegerType
#define SHAPE public property shape : uint[N] { get; }
#define LOADS                                       \
    METHOD public T load<INDEX>(I index[N]);        \
    METHOD public T load<INDEX>(vector<I, N> index);
#define STORES                                                \
    METHOD public void store<INDEX>(I index[N], T value);     \
    METHOD public void store<INDEX>(vector<I, N> index, T value);
#define GET(at) METHOD get { return this.load(at); }
#define SET(at) METHOD [nonmutating] set { this.store(at, newValue); }
#define ONLY_SET(at) METHOD get { return aotc_unreadable<T>(); } SET(at)
#define GET_SET(at) GET(at) SET(at)

// The other ways to index, for any implementation of an interface.
#define LOAD_AT(at, ...) METHOD public T load(__VA_ARGS__) { return this.load(at); }
#define STORE_AT(at, ...) METHOD public void store(__VA_ARGS__, T value) { this.store(at, value); }
#define BOTH_AT(at, ...) LOAD_AT(at, __VA_ARGS__) STORE_AT(at, __VA_ARGS__)
#define RANK(Interface, methods, accessors, rank, at, ...)                \
    public extension<ELEMENT, Self : Interface<T, rank>> Self             \
    {                                                                     \
        methods(at, __VA_ARGS__)                                          \
        public __subscript(__VA_ARGS__) -> T { accessors(at) }            \
    }
// Slang gives the derivatives of generic subscripts one name in extensions that differ only in their constraints, and
// then crashes. So the last arguments, which are an extension's generic parameters, come in another order for each.
#define INTERFACE(Interface, Type, members, methods, accessors, ...)                                                   \
    public interface Interface<ELEMENT, let N : int> { SHAPE members }                                                 \
    public extension<ELEMENT, let N : int> Type<T, N> : Interface<T, N> {}                                             \
    public extension<__VA_ARGS__> Self where Self : Interface<T, N>                                                    \
    {                                                                                                                  \
        public __subscript<INDEX>(I index[N]) -> T { accessors(index) }                                                \
        public __subscript<INDEX>(vector<I, N> index) -> T { accessors(index) }                                        \
    }                                                                                                                  \
    RANK(Interface, methods, accessors, 1, indices(a), int a) \
    RANK(Interface, methods, accessors, 2, indices(a, b), int a, int b) \
    RANK(Interface, methods, accessors, 3, indices(a, b, c), int a, int b, int c) \
    RANK(Interface, methods, accessors, 4, indices(a, b, c, d), int a, int b, int c, int d) \
    RANK(Interface, methods, accessors, 5, indices(a, b, c, d, e), int a, int b, int c, int d, int e) \
    RANK(Interface, methods, accessors, 6, indices(a, b, c, d, e, f), int a, int b, int c, int d, int e, int f) \
    RANK(Interface, methods, accessors, 7, indices(a, b, c, d, e, f, g), int a, int b, int c, int d, int e, int f, int g) \
    RANK(Interface, methods, accessors, 8, indices(a, b, c, d, e, f, g, h), int a, int b, int c, int d, int e, int f, int g, int h)

int[1] indices(int a) { return { a }; }
int[2] indices(int a, int b) { return { a, b }; }
int[3] indices(int a, int b, int c) { return { a, b, c }; }
int[4] indices(int a, int b, int c, int d) { return { a, b, c, d }; }
int[5] indices(int a, int b, int c, int d, int e) { return { a, b, c, d, e }; }
int[6] indices(int a, int b, int c, int d, int e, int f) { return { a, b, c, d, e, f }; }
int[7] indices(int a, int b, int c, int d, int e, int f, int g) { return { a, b, c, d, e, f, g }; }
int[8] indices(int a, int b, int c, int d, int e, int f, int g, int h) { return { a, b, c, d, e, f, g, h }; }

#define METHOD
#define ELEMENT T
INTERFACE(ITensor, Tensor, LOADS, LOAD_AT, GET, Self, ELEMENT, let N : int)
INTERFACE(IWTensor, WTensor, STORES, STORE_AT, ONLY_SET, ELEMENT, Self, let N : int)
INTERFACE(IRWTensor, RWTensor, LOADS STORES, BOTH_AT, GET_SET, ELEMENT, let N : int, Self)
public extension<T, let N : int> AtomicTensor<T, N> : IRWTensor<T, N> {}

#define RANK_0(Interface, members) public extension<ELEMENT, Self : Interface<T, 0>> Self { members }
#define LOAD_0 METHOD public T load() { int none[0]; return this.load(none); }
#define STORE_0 METHOD public void store(T value) { int none[0]; this.store(none, value); }
RANK_0(ITensor, LOAD_0)
RANK_0(IWTensor, STORE_0)
RANK_0(IRWTensor, LOAD_0 STORE_0)

// These are slow to load, so they are left out unless a source uses them.
#if AOTC_DIFF_TENSORS
public typealias PrimalTensor<T : IDifferentiable, let N : int> = DiffTensor<T, N>;
public typealias WPrimalTensor<T : IDifferentiable, let N : int> = WDiffTensor<T, N>;
public typealias RWPrimalTensor<T : IDifferentiable, let N : int> = RWDiffTensor<T, N>;

#undef METHOD
#define METHOD [Differentiable]
#undef ELEMENT
#define ELEMENT T : IDifferentiable
INTERFACE(IDiffTensor, DiffTensor, LOADS, LOAD_AT, GET, Self, ELEMENT, let N : int)
INTERFACE(IWDiffTensor, WDiffTensor, STORES, STORE_AT, ONLY_SET, ELEMENT, Self, let N : int)
INTERFACE(IRWDiffTensor, RWDiffTensor, LOADS STORES, BOTH_AT, GET_SET, ELEMENT, let N : int, Self)
RANK_0(IDiffTensor, LOAD_0)
RANK_0(IWDiffTensor, STORE_0)
RANK_0(IRWDiffTensor, LOAD_0 STORE_0)
#endif
