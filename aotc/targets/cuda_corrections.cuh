// Gives Slang's built-in functions and operators the meaning on CUDA that docs/numbers.md states.

#define AOTC_INLINE __device__ __forceinline__

// Slang's prelude gives these a result of the wrong signedness, which changes shifts, comparisons
// and conversions that use it directly.
#define U32_asint(x) int32_t(x)
#define U64_abs(x) uint64_t(x)
#define U64_min(a, b) uint64_t(U64_min(a, b))
#define U64_max(a, b) uint64_t(U64_max(a, b))

// The prelude takes ties away from zero, gives NaN a sign, narrows log10's double, and counts from a uint's sign bit.
#define F32_round ::rintf
#define F64_round ::rint
#define F16_sign aotc_sign
#define F32_sign aotc_sign
#define F64_sign aotc_sign
#define F64_log10 ::log10
#define U32_firstbithigh(x) uint32_t(31 - __clz(x))

template <class T> AOTC_INLINE int aotc_sign(T x) { return (x > T(0.0f)) - (x < T(0.0f)); }

// The prelude negates the most negative number, which C++ leaves undefined.
#define I32_abs aotc_abs
#define I64_abs aotc_abs
template <class T> AOTC_INLINE T aotc_abs(T x) { return x < 0 ? T(0 - uint64_t(x)) : x; }

// The prelude lacks these.
#define F64_asinh ::asinh
#define F64_acosh ::acosh
#define F64_atanh ::atanh
#define AOTC_NARROW_FUNCTIONS(P, T, WIDE)                                   \
  AOTC_INLINE T P##_abs(T x) { return aotc_abs(x); }                        \
  AOTC_INLINE T P##_min(T a, T b) { return a < b ? a : b; }                 \
  AOTC_INLINE T P##_max(T a, T b) { return a > b ? a : b; }                 \
  AOTC_INLINE uint P##_firstbitlow(T x) { return U32_firstbitlow(x); }      \
  AOTC_INLINE uint P##_firstbithigh(T x) { return WIDE##_firstbithigh(x); } \
  AOTC_INLINE T P##_reversebits(T x) { return T(__brev(x) >> (32 - 8 * sizeof(T))); }
AOTC_NARROW_FUNCTIONS(I8, int8_t, I32)
AOTC_NARROW_FUNCTIONS(U8, uint8_t, U32)
AOTC_NARROW_FUNCTIONS(I16, int16_t, I32)
AOTC_NARROW_FUNCTIONS(U16, uint16_t, U32)
#ifdef SLANG_CUDA_ENABLE_HALF
AOTC_INLINE __half2 operator%(__half2 a, __half2 b) { return {F16_fmod(a.x, b.x), F16_fmod(a.y, b.y)}; }
AOTC_INLINE __half3 operator%(__half3 a, __half3 b) {
  return {F16_fmod(a.x, b.x), F16_fmod(a.y, b.y), F16_fmod(a.z, b.z)};
}
AOTC_INLINE __half4 operator%(__half4 a, __half4 b) {
  return {F16_fmod(a.x, b.x), F16_fmod(a.y, b.y), F16_fmod(a.z, b.z), F16_fmod(a.w, b.w)};
}
#endif
#define I8_sign aotc_sign
#define I16_sign aotc_sign
#define I32_sign aotc_sign
#define I64_sign aotc_sign
#define I8_fma aotc_multiply_add
#define U8_fma aotc_multiply_add
#define I16_fma aotc_multiply_add
#define U16_fma aotc_multiply_add
#define I32_fma aotc_multiply_add
#define U32_fma aotc_multiply_add
#define I64_fma aotc_multiply_add
#define U64_fma aotc_multiply_add
template <class A, class B, class C> AOTC_INLINE A aotc_multiply_add(A a, B b, C c) {
  return A(uint64_t(a) * uint64_t(b) + uint64_t(c));
}

// What kind of type a Slang value has. NVRTC has no <type_traits>.
template <class T> constexpr bool aotc_is_integer = false;
#define AOTC_INTEGER(T)                                 \
  template <> constexpr bool aotc_is_integer<T> = true; \
  template <> constexpr bool aotc_is_integer<unsigned T> = true;
AOTC_INTEGER(char)
AOTC_INTEGER(short)
AOTC_INTEGER(int)
AOTC_INTEGER(long)
AOTC_INTEGER(long long)
template <> constexpr bool aotc_is_integer<signed char> = true;

template <class T> constexpr bool aotc_is_float = false;
template <> constexpr bool aotc_is_float<float> = true;
template <> constexpr bool aotc_is_float<double> = true;

template <class T, class = void> constexpr bool aotc_has_integer_lanes = false;
template <class T> constexpr bool aotc_has_integer_lanes<T, decltype(void(T().x))> = aotc_is_integer<decltype(T().x)>;

template <class T> constexpr int aotc_integer_rows = 0;
template <class T, int R, int C> constexpr int aotc_integer_rows<Matrix<T, R, C>> = aotc_is_integer<T> ? R : 0;

// A lane of a vector. A scalar stands for a vector of its value.
template <class T> AOTC_INLINE auto aotc_lane(T value, int index) {
  if constexpr (aotc_is_integer<T>)
    return value;
  else
    return (&value.x)[index];
}

// Conversions to an integer. A float beyond its range gives the nearer end, and NaN gives 0.
template <class To, class From> AOTC_INLINE constexpr To aotc_saturating_cast(From value) {
  constexpr bool is_signed = To(-1) < 0;
  constexpr To highest = To(~0ull >> (64 - 8 * sizeof(To) + is_signed)), lowest = To(~highest);
  return value != value ? 0 : value <= lowest ? lowest : value >= highest ? highest : To(value);
}
template <class To, class From> AOTC_INLINE constexpr To aotc_cast(From value) {
  if constexpr (aotc_is_float<From>)
    return aotc_saturating_cast<To>(value);
  else
    return To(value);
}
// PTX's own conversions do that for these two.
template <> AOTC_INLINE int aotc_cast<int>(float value) { return __float2int_rz(value); }
template <> AOTC_INLINE uint aotc_cast<uint>(float value) { return __float2uint_rz(value); }
#ifdef SLANG_CUDA_ENABLE_HALF
template <class To> AOTC_INLINE To aotc_cast(__half value) { return aotc_cast<To>(float(value)); }
template <class To> AOTC_INLINE To aotc_saturating_cast(__half value) { return aotc_cast<To>(value); }
#endif

// These are chosen over the prelude's conversion of any matrix.
#define AOTC_MATRIX_CAST(From)                                                                                \
  template <class To, int R, int C> AOTC_INLINE Matrix<To, R, C> makeMatrix(const Matrix<From, R, C>& from) { \
    Matrix<To, R, C> to;                                                                                      \
    for (int r = 0; r < R; ++r)                                                                               \
      for (int c = 0; c < C; ++c)                                                                             \
        if constexpr (aotc_is_integer<To>)                                                                    \
          (&to.rows[r].x)[c] = aotc_cast<To>((&from.rows[r].x)[c]);                                           \
        else                                                                                                  \
          (&to.rows[r].x)[c] = To((&from.rows[r].x)[c]);                                                      \
    return to;                                                                                                \
  }
AOTC_MATRIX_CAST(float)
AOTC_MATRIX_CAST(double)
#ifdef SLANG_CUDA_ENABLE_HALF
AOTC_MATRIX_CAST(__half)
#endif

// No exponent beyond 4096 changes the result.
template <class T, class E> AOTC_INLINE T aotc_ldexp(T x, E exponent) {
  if constexpr (aotc_is_integer<E>) {
    const int power = exponent > 0 && uint64_t(exponent) > 4096 ? 4096
                      : exponent < 0 && exponent < -4096        ? -4096
                                                                : exponent;
    if constexpr (sizeof(T) == 8)
      return ::ldexp(x, power);
    else
      return T(::ldexpf(float(x), power));
  } else {
    for (int i = 0; i < sizeof(T) / sizeof(x.x); ++i) (&x.x)[i] = aotc_ldexp((&x.x)[i], (&exponent.x)[i]);
    return x;
  }
}

// cuda_operators.py writes `a / b` as `a / AotcOperator() / b`. Integers then get `result` in their own type, one lane
// at a time, and anything else gets the operator that it had. They are constexpr for the sake of global tables.
struct AotcOperator {};
template <class T> struct AotcLeft {
  T value;
};

#define AOTC_OPERATOR(op, result)                                                                                   \
  template <class A> AOTC_INLINE constexpr AotcLeft<A> operator op(A a, AotcOperator) { return {a}; }               \
  template <class A, class B> AOTC_INLINE constexpr auto operator op(AotcLeft<A> left, B b) {                       \
    A a = left.value;                                                                                               \
    if constexpr (aotc_is_integer<A> && aotc_is_integer<B>) {                                                       \
      return A(result);                                                                                             \
    } else if constexpr (aotc_has_integer_lanes<A>) {                                                               \
      for (int i = 0; i < sizeof(A) / sizeof(a.x); ++i) (&a.x)[i] = (&a.x)[i] op AotcOperator() op aotc_lane(b, i); \
      return a;                                                                                                     \
    } else if constexpr (aotc_integer_rows<A> > 0) {                                                                \
      for (int r = 0; r < aotc_integer_rows<A>; ++r) a.rows[r] = a.rows[r] op AotcOperator() op b.rows[r];          \
      return a;                                                                                                     \
    } else                                                                                                          \
      return a op b;                                                                                                \
  }
#define AOTC_IS_MINUS_ONE(b) (A(-1) < 0 && b == B(-1))
#define AOTC_SHIFTS_ALL_OUT(b) (b < 0 || b >= 8 * sizeof(A))
AOTC_OPERATOR(+, uint64_t(a) + uint64_t(b))
AOTC_OPERATOR(-, uint64_t(a) - uint64_t(b))
AOTC_OPERATOR(*, uint64_t(a) * uint64_t(b))
AOTC_OPERATOR(/, b == 0 ? A(0) : AOTC_IS_MINUS_ONE(b) ? A(0 - uint64_t(a)) : A(a / b))
AOTC_OPERATOR(%, b == 0 || AOTC_IS_MINUS_ONE(b) ? A(0) : A(a % b))
AOTC_OPERATOR(&, a& b)
AOTC_OPERATOR(|, a | b)
AOTC_OPERATOR(^, a ^ b)
AOTC_OPERATOR(<<, AOTC_SHIFTS_ALL_OUT(b) ? A(0) : A(uint64_t(a) << b))
AOTC_OPERATOR(>>, AOTC_SHIFTS_ALL_OUT(b) ? A(a < 0 ? -1 : 0) : A(a >> b))

template <class T> AOTC_INLINE T aotc_negate(T x) {
  if constexpr (aotc_is_integer<T> || aotc_has_integer_lanes<T>)
    return T{} - AotcOperator() - x;
  else
    return T(-x);
}
template <class T> AOTC_INLINE T aotc_complement(T x) { return T(~x); }
