// What aotc puts around constants that Slang would fold wrongly. constants.py and byte_buffers.py say where.
// [__readNone] lets the initialiser of a static const call these.
module aotc_folding;

// Slang folds no call that it does not inline. What compiles its output does.
#ifdef AOTC_PTX
[__readNone] public T aotc_opaque<T>(T value) { __intrinsic_asm "($0)"; }
// cuda_corrections.py makes a literal of this again.
[__readNone] public double aotc_double(uint64_t bits) { __intrinsic_asm "aotc_double($0)"; }
#else
[__readNone] public T aotc_opaque<T>(T value) { return value; }
#endif

// As a conversion, this is still a constant where the language asks for one, such as the size of an array.
__implicit_conversion(0) [__readNone] public uint64_t aotc_unfolded(uint64_t value)
{
#ifdef AOTC_PTX
    __intrinsic_asm "($0)";
#else
    return value;
#endif
}
// Slang folds no vector. This also takes a value whose type was misjudged.
[__readNone] [Differentiable] public T aotc_unfolded<T>(T value) { return value; }

__intrinsic_op(castFloatToInt) T aotc_truncated<T, F>(F value);

[__readNone] public T aotc_saturated<T : __BuiltinIntegerType, F : __BuiltinFloatingPointType>(F value)
{
#ifdef AOTC_PTX
    __intrinsic_asm "aotc_saturating_cast<$TR>($0)";
#else
    let top_bit = T(1) << (8 * sizeof(T) - 1);
    let top = __realCast<F>(T(1) << (8 * sizeof(T) - 2)) * F(2);
    if (__isSignedInt<T>())
        return value >= top ? ~top_bit : value <= -top ? top_bit : value != value ? T(0) : aotc_truncated<T>(value);
    return value >= top * F(2) ? ~T(0)
           : value >= top      ? aotc_truncated<T>(value - top) | top_bit
           : value > F(0)      ? aotc_truncated<T>(value)
                               : T(0);
#endif
}
[__readNone]
public vector<T, N> aotc_saturated<T : __BuiltinIntegerType, F : __BuiltinFloatingPointType, let N : int>(vector<F, N> value)
{
    vector<T, N> lanes;
    for (int i = 0; i < N; ++i) lanes[i] = aotc_saturated<T>(value[i]);
    return lanes;
}
[__readNone] [OverloadRank(-1)] public F aotc_saturated<T, F>(F value) { return value; }

[__readNone] [Differentiable] public T aotc_min<T : __BuiltinFloatingPointType>(T a, T b) { return a < b || b != b ? a : b; }
[__readNone] [Differentiable] public T aotc_max<T : __BuiltinFloatingPointType>(T a, T b) { return a > b || b != b ? a : b; }
[__readNone] [Differentiable] public T aotc_clamp<T : __BuiltinFloatingPointType>(T x, T low, T high)
{
    return aotc_min(aotc_max(x, low), high);
}
[__readNone] [Differentiable] public T aotc_saturate<T : __BuiltinFloatingPointType>(T x) { return aotc_clamp(x, T(0), T(1)); }

// Slang takes exp2 of a scalar double by way of float, and that of a vector as it is.
[__readNone] [Differentiable] public double aotc_exp2(double value) { return exp2(double2(value)).x; }
