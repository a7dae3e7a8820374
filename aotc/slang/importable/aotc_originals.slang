// Slang's own built-ins under other names. aotc_derivatives hides the usual ones, so it cannot call them itself.
module aotc_originals;

#define REAL T : __BuiltinFloatingPointType
#define VECTOR vector<T, N>
// Under [ForceInline], Slang may differentiate the built-in inside, even through no_diff.
#define ORIGINAL [__readNone] public

#define ONE(V) (V x)
#define TWO(V) (V x, V y)
#define THREE(V) (V x, V y, V z)
#define CALL_ONE (x)
#define CALL_TWO (x, y)
#define CALL_THREE (x, y, z)
#define BY_LANE(name, ARITY)                                                 \
    ORIGINAL T slang_##name<REAL> ARITY(T) { return name CALL_##ARITY; }     \
    ORIGINAL VECTOR slang_##name<REAL, let N : int> ARITY(VECTOR) { return name CALL_##ARITY; }

BY_LANE(abs, ONE) BY_LANE(acos, ONE) BY_LANE(acosh, ONE) BY_LANE(asin, ONE) BY_LANE(asinh, ONE)
BY_LANE(atanh, ONE) BY_LANE(ceil, ONE) BY_LANE(cosh, ONE) BY_LANE(cospi, ONE) BY_LANE(degrees, ONE)
BY_LANE(exp, ONE) BY_LANE(exp10, ONE) BY_LANE(exp2, ONE) BY_LANE(fabs, ONE) BY_LANE(floor, ONE)
BY_LANE(fract, ONE) BY_LANE(log, ONE) BY_LANE(log10, ONE) BY_LANE(log2, ONE) BY_LANE(radians, ONE)
BY_LANE(rcp, ONE) BY_LANE(rint, ONE) BY_LANE(round, ONE) BY_LANE(rsqrt, ONE) BY_LANE(saturate, ONE)
BY_LANE(sinh, ONE) BY_LANE(sinpi, ONE) BY_LANE(sqrt, ONE) BY_LANE(tanpi, ONE) BY_LANE(trunc, ONE)
BY_LANE(atan2, TWO) BY_LANE(copysign, TWO) BY_LANE(divide, TWO) BY_LANE(fdim, TWO) BY_LANE(fmax, TWO)
BY_LANE(fmin, TWO) BY_LANE(fmod, TWO) BY_LANE(ldexp, TWO) BY_LANE(max, TWO) BY_LANE(min, TWO)
BY_LANE(pow, TWO) BY_LANE(powr, TWO) BY_LANE(step, TWO)
BY_LANE(clamp, THREE) BY_LANE(lerp, THREE) BY_LANE(max3, THREE)
BY_LANE(median3, THREE) BY_LANE(min3, THREE) BY_LANE(smoothstep, THREE)

ORIGINAL T slang_length<REAL, let N : int>(VECTOR x) { return length(x); }
ORIGINAL T slang_distance<REAL, let N : int>(VECTOR x, VECTOR y) { return distance(x, y); }
ORIGINAL VECTOR slang_normalize<REAL, let N : int>(VECTOR x) { return normalize(x); }
ORIGINAL VECTOR slang_refract<REAL, let N : int>(VECTOR i, VECTOR n, T eta) { return refract(i, n, eta); }
ORIGINAL float4 slang_lit(float x, float y, float z) { return lit(x, y, z); }
