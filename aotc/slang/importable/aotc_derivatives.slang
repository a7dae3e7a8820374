// Built-ins whose derivative in Slang is clamped, overflows or is missing. docs/derivatives.md states the slopes.
//
// Slang lets no other module replace a derivative, so these overloads hide its functions. Each has the signature of the
// one that it hides and a higher rank. Rank is the last tie-break, so a user's overload that beat Slang's beats these.
// A global variable shadows Slang's function of its name, but is ambiguous with an imported one. So each name is in a
// namespace of its own, such as aotc_own_sqrt, and a source gets a `using` for those that it needs.
module aotc_derivatives;

import aotc_originals;

#define REAL T : __BuiltinFloatingPointType
#define VECTOR vector<T, N>
#define MATRIX matrix<T, N, M>
#define PAIR DifferentialPair
// [__readNone] lets the initialiser of a static const call a function.
#define PURE [__readNone] [PreferRecompute]
// A forward derivative is differentiable too, and so is all that it calls, for fwd_diff(fwd_diff(f)).
#define FORMULA PURE [Differentiable]
#define HIDING PURE [OverloadRank(1)] public
#define OWN(name) namespace aotc_own_##name {} using namespace aotc_own_##name; namespace aotc_own_##name
// The derivatives of a public function are public too, or bwd_diff(sqrt) would not compile.
#define DERIVATIVES(name) [ForwardDerivative(aotc_##name##_forward)] [BackwardDerivative(aotc_##name##_backward)]
#define EACH(i, count) [ForceUnroll] for (int i = 0; i < count; ++i)
// Slang does not know that a generic float is its own Differential.
#define AS_REAL(d) __slang_noop_cast<T>(d)
#define AS_DIFFERENTIAL(d) __slang_noop_cast<T.Differential>(d)
// T(0.1) would go through float.
#define CONSTANT(digits) __realCast<T>(digits)
#define LN_2 CONSTANT(0.69314718055994531L)
#define LN_10 CONSTANT(2.3025850929940457L)
#define PI CONSTANT(3.1415926535897932L)

// The value of one expression with the derivative of another, whose own value is then dead code.
PURE DERIVATIVES(with_slope) V with_slope<V : IDifferentiable>(no_diff V value, V formula) { return value; }
FORMULA PAIR<V> aotc_with_slope_forward<V : IDifferentiable>(no_diff V value, PAIR<V> formula)
{
    return PAIR<V>(with_slope(value, formula.p), formula.d);
}
PURE void aotc_with_slope_backward<V : IDifferentiable>(no_diff V value, inout PAIR<V> formula, V.Differential d)
{
    formula = PAIR<V>(formula.p, d);
}

// Slang gives a constant a zero tangent, and an unused result a zero gradient. An infinite slope must not make NaN of
// either. A second derivative still needs the product's slope there.
FORMULA T unless_zero<REAL>(T factor, T product) { return with_slope(select(factor == T(0), T(0), product), product); }

// The functions of one element. A formula gives the slope along one argument times d, which is that argument's tangent
// or the result's gradient. It takes d in early where the slope alone could leave the range of T.

#define ALONG(name, argument, PARAMETERS, formula) \
    FORMULA T name##_along_##argument<REAL>(PARAMETERS(T), T d, bool is_backward) { return unless_zero(d, formula); }
#define TANGENT(name, argument, ARGUMENTS) name##_along_##argument(ARGUMENTS(.p), AS_REAL(argument.d), false)
#define GRADIENT(name, argument, ARGUMENTS) \
    argument = PAIR<T>(argument.p, AS_DIFFERENTIAL(name##_along_##argument(ARGUMENTS(.p), AS_REAL(d), true)));

#define ONE(V) V x
#define TWO(V) V x, V y
#define THREE(V) V x, V y, V z
#define ONE_AT(part) x part
#define TWO_AT(part) x part, y part
#define THREE_AT(part) x part, y part, z part

#define SCALAR_FORM(name, ARITY, tangent, gradients)                                                     \
    DERIVATIVES(name) HIDING T name<REAL>(ARITY(T)) { return slang_##name(ARITY##_AT()); }               \
    FORMULA public PAIR<T> aotc_##name##_forward<REAL>(ARITY(PAIR<T>))                                                 \
    {                                                                                                    \
        return PAIR<T>(name(ARITY##_AT(.p)), AS_DIFFERENTIAL(tangent));                                  \
    }                                                                                                    \
    PURE public void aotc_##name##_backward<REAL>(ARITY(inout PAIR<T>), T.Differential d) { gradients }

// The value stays one vector instruction.
#define VECTOR_FORM(name, ARITY)                                           \
    [Differentiable] HIDING VECTOR name<REAL, let N : int>(ARITY(VECTOR))  \
    {                                                                      \
        VECTOR lanes;                                                      \
        EACH(i, N) lanes[i] = name(ARITY##_AT([i]));                       \
        return with_slope(no_diff slang_##name(ARITY##_AT()), lanes);      \
    }

#define MATRIX_FORM(name, ARITY)                                                        \
    [Differentiable] HIDING MATRIX name<REAL, let N : int, let M : int>(ARITY(MATRIX))  \
    {                                                                                   \
        MATRIX rows;                                                                    \
        EACH(i, N) rows[i] = name(ARITY##_AT([i]));                                     \
        return rows;                                                                    \
    }

#define OF_ONE(name, along_x)                                                       \
    OWN(name)                                                                       \
    {                                                                               \
        ALONG(name, x, ONE, along_x)                                                \
        SCALAR_FORM(name, ONE, TANGENT(name, x, ONE_AT), GRADIENT(name, x, ONE_AT)) \
        VECTOR_FORM(name, ONE) MATRIX_FORM(name, ONE)                               \
    }

#define OF_TWO(name, along_x, along_y)                                              \
    OWN(name)                                                                       \
    {                                                                               \
        ALONG(name, x, TWO, along_x) ALONG(name, y, TWO, along_y)                   \
        SCALAR_FORM(name, TWO, TANGENT(name, x, TWO_AT) + TANGENT(name, y, TWO_AT), \
                    GRADIENT(name, x, TWO_AT) GRADIENT(name, y, TWO_AT))            \
        VECTOR_FORM(name, TWO) MATRIX_FORM(name, TWO)                               \
    }

#define OF_THREE(name, along_x, along_y, along_z)                                                                      \
    OWN(name)                                                                                                          \
    {                                                                                                                  \
        ALONG(name, x, THREE, along_x) ALONG(name, y, THREE, along_y) ALONG(name, z, THREE, along_z)                   \
        SCALAR_FORM(name, THREE, TANGENT(name, x, THREE_AT) + TANGENT(name, y, THREE_AT) + TANGENT(name, z, THREE_AT), \
                    GRADIENT(name, x, THREE_AT) GRADIENT(name, y, THREE_AT) GRADIENT(name, z, THREE_AT))               \
        VECTOR_FORM(name, THREE) MATRIX_FORM(name, THREE)                                                              \
    }

// A function that has the derivative of an expression in other built-ins.
#define LIKE(name, ARITY, formula)                                           \
    OWN(name)                                                                \
    {                                                                        \
        [Differentiable] HIDING T name<REAL>(ARITY(T))                       \
        {                                                                    \
            return with_slope(no_diff slang_##name(ARITY##_AT()), formula);  \
        }                                                                    \
        VECTOR_FORM(name, ARITY)                                             \
    }

// A step function has the slope 0.
#define FLAT(name, ARITY)                                                                             \
    OWN(name)                                                                                         \
    {                                                                                                 \
        [Differentiable] HIDING T name<REAL>(ARITY(T)) { return no_diff slang_##name(ARITY##_AT()); } \
        [Differentiable] HIDING VECTOR name<REAL, let N : int>(ARITY(VECTOR))                         \
        {                                                                                             \
            return no_diff slang_##name(ARITY##_AT());                                                \
        }                                                                                             \
    }

#define ALSO_FOR_MATRICES(name, ARITY) namespace aotc_own_##name { MATRIX_FORM(name, ARITY) }

FORMULA T only_if<REAL>(bool condition, T d) { return select(condition, d, T(0)); }
FORMULA T times_sign<REAL>(T d, T x) { return select(x > T(0), d, only_if(x < T(0), -d)); }

// Powers and logarithms.

// The logarithm of a base that is not positive would make NaN of a second derivative, even for a constant exponent.
FORMULA T exponent_part<REAL>(T x, T y, T d)
{
    let part = only_if(x != T(0) || !(y >= T(0)), d * pow(x, y) * log(x));
    return with_slope(part, d * pow(x, y) * log(select(x > T(0), x, T(1))));
}

OF_ONE(sqrt, T(0.5) * d / sqrt(x))
OF_ONE(rsqrt, T(-0.5) * d * rsqrt(x) * rsqrt(x) * rsqrt(x))
OF_ONE(rcp, -(d / x) / x)
OF_ONE(exp, d * exp(x))
OF_ONE(exp2, d * LN_2 * exp2(x))
OF_ONE(exp10, d * LN_10 * exp10(x))
OF_ONE(log, d / x)
OF_ONE(log2, d / x / LN_2)
OF_ONE(log10, d / x / LN_10)
OF_TWO(pow, unless_zero(y, d * y * pow(x, y - T(1))), exponent_part(x, y, d))
LIKE(powr, TWO, pow(x, y))
LIKE(ldexp, TWO, x * exp2(y))
ALSO_FOR_MATRICES(ldexp, TWO)

// Angles. A difference of squares is factored, which keeps its digits near 1.

// 1 / sqrt(x * x + 1), without squaring a large number.
FORMULA T asinh_slope<REAL>(T x)
{
    let is_large = abs(x) > T(1);
    let small = select(is_large, rcp(abs(x)), x);
    return rsqrt(small * small + T(1)) * select(is_large, small, T(1));
}

// side / (x * x + y * y), with both in units of the larger.
FORMULA T over_squares<REAL>(T side, T x, T y)
{
    let unit = detach(max(abs(x), abs(y)));
    T a = x / unit, b = y / unit;
    return only_if(unit != T(0), side / unit / (a * a + b * b) / unit);
}

OF_ONE(radians, d / CONSTANT(57.295779513082321L))
OF_ONE(degrees, d * CONSTANT(57.295779513082321L))
OF_ONE(asin, d * rsqrt((T(1) - x) * (T(1) + x)))
OF_ONE(acos, -d * rsqrt((T(1) - x) * (T(1) + x)))
OF_TWO(atan2, d * over_squares(y, x, y), -d * over_squares(x, x, y))
OF_ONE(sinh, d * cosh(x))
OF_ONE(cosh, d * sinh(x))
OF_ONE(asinh, d * asinh_slope(x))
OF_ONE(acosh, d * rsqrt(abs(x) - T(1)) * rsqrt(abs(x) + T(1)))
OF_ONE(atanh, d / (T(1) - x) / (T(1) + x))
LIKE(sinpi, ONE, sin(PI * x))
LIKE(cospi, ONE, cos(PI * x))
LIKE(tanpi, ONE, tan(PI * x))

// Choices. They select and do not multiply, so that an infinite gradient reaches only the operand that was chosen.

// What min or max passes to `own`. A tie is shared, and NaN loses.
FORMULA T share<REAL>(T d, T own, T other, bool is_chosen)
{
    return select(own == other, T(0.5) * d, only_if(is_chosen || (isnan(other) && !isnan(own)), d));
}

// 3t^2 - 2t^3 has the slope 6t(1 - t). The two factors come from differences, which keeps their digits near each edge.
FORMULA T smoothstep_part<REAL>(T low, T high, T x, T d, bool times_rest, bool times_done)
{
    let width = high - low;
    T done = (x - low) / width, rest = (high - x) / width;
    let part = T(6) * done * rest * (d / width) * select(times_rest, -rest, select(times_done, -done, T(1)));
    return only_if(done > T(0) && rest > T(0), part);
}

OF_ONE(abs, times_sign(d, x))
OF_TWO(copysign, times_sign(d, x) * (no_diff slang_copysign(T(1), y)), T(0))
OF_TWO(min, share(d, x, y, x < y), share(d, y, x, y < x))
OF_TWO(max, share(d, x, y, x > y), share(d, y, x, y > x))
OF_ONE(saturate, only_if(x >= T(0) && x <= T(1), d))
// Below equal bounds, torch's reverse mode passes nothing on, and its forward mode follows the lower bound.
OF_THREE(clamp, only_if(max(x, y) == x && !(x > z), d),
         only_if(max(x, y) != x && !(y > z) && !(is_backward && y == z), d), only_if(max(x, y) > z, d))
OF_THREE(lerp, d * (T(1) - z), d * z, d * (y - x))
OF_THREE(smoothstep, smoothstep_part(x, y, z, d, true, false), smoothstep_part(x, y, z, d, false, true),
         smoothstep_part(x, y, z, d, false, false))
LIKE(fabs, ONE, abs(x))
LIKE(fmin, TWO, select(x <= y || isnan(y), x, y))
LIKE(fmax, TWO, select(x >= y || isnan(y), x, y))
LIKE(fdim, TWO, max(x - y, T(0)))
LIKE(min3, THREE, min(x, min(y, z)))
LIKE(max3, THREE, max(x, max(y, z)))
LIKE(median3, THREE, min(max(y, z), max(x, min(y, z))))

FLAT(floor, ONE) ALSO_FOR_MATRICES(floor, ONE)
FLAT(ceil, ONE) ALSO_FOR_MATRICES(ceil, ONE)
FLAT(trunc, ONE) ALSO_FOR_MATRICES(trunc, ONE)
FLAT(round, ONE) ALSO_FOR_MATRICES(round, ONE)
FLAT(step, TWO) ALSO_FOR_MATRICES(step, TWO)
FLAT(rint, ONE)
LIKE(fract, ONE, x)

// Division.

// How often y goes into x. trunc(x / y) is one too many where the quotient rounds up to a whole number.
FORMULA T whole_quotient<REAL>(T x, T y)
{
    let rest = fmod(x, y);
    return round(select(isnan(rest), x, x - rest) / y);
}

// The quotient is 0 where the divisor has overflowed, as in 1 / (1 + exp(100)), and so is its change.
OF_TWO(divide, d / y, unless_zero(x / y, -(d / y) * (x / y)))
OF_TWO(fmod, d, -d * whole_quotient(x, y))

// Slang looks for no overload of `a / b` on floats, so aotc writes `operator/(a, b)`. Slang's has a form for each scalar
// type besides the generic one, whose rank is 10. Only a form that is as specific can hide one.
#define OPERATOR PURE [Differentiable] [OverloadRank(11)] public
#define SHAPED_FORMS(symbol, name, S, ...)                                                                             \
    OPERATOR vector<S, N> operator symbol<__VA_ARGS__>(vector<S, N> x, vector<S, N> y) { return name(x, y); }          \
    OPERATOR vector<S, N> operator symbol<__VA_ARGS__>(vector<S, N> x, S y) { return name(x, vector<S, N>(y)); }       \
    OPERATOR vector<S, N> operator symbol<__VA_ARGS__>(S x, vector<S, N> y) { return name(vector<S, N>(x), y); }       \
    OPERATOR matrix<S, N, M> operator symbol<__VA_ARGS__, let M : int>(matrix<S, N, M> x, matrix<S, N, M> y)           \
    {                                                                                                                  \
        return name(x, y);                                                                                             \
    }                                                                                                                  \
    OPERATOR matrix<S, N, M> operator symbol<__VA_ARGS__, let M : int>(matrix<S, N, M> x, S y)                         \
    {                                                                                                                  \
        return name(x, matrix<S, N, M>(y));                                                                            \
    }                                                                                                                  \
    OPERATOR matrix<S, N, M> operator symbol<__VA_ARGS__, let M : int>(S x, matrix<S, N, M> y)                         \
    {                                                                                                                  \
        return name(matrix<S, N, M>(x), y);                                                                            \
    }
#define FORMS_OF(symbol, name, S) \
    OPERATOR S operator symbol(S x, S y) { return name(x, y); } SHAPED_FORMS(symbol, name, S, let N : int)

#define ASSIGNING [Differentiable] [ForceInline] [OverloadRank(1)] public
#define ASSIGN(value) { x = value; return x; }
#define LAID_OUT matrix<T, N, M, L>
#define ASSIGNING_FORMS(symbol, name)                                                                                  \
    ASSIGNING T operator symbol<REAL>(inout T x, T y) ASSIGN(name(x, y))                                               \
    ASSIGNING VECTOR operator symbol<REAL, let N : int>(inout VECTOR x, VECTOR y) ASSIGN(name(x, y))                   \
    ASSIGNING VECTOR operator symbol<REAL, let N : int>(inout VECTOR x, T y) ASSIGN(name(x, VECTOR(y)))                \
    ASSIGNING MATRIX operator symbol<REAL, let N : int, let M : int, let L : int>(inout LAID_OUT x, MATRIX y)          \
        ASSIGN(name(MATRIX(x), y))                                                                                     \
    ASSIGNING MATRIX operator symbol<REAL, let N : int, let M : int, let L : int>(inout LAID_OUT x, T y)               \
        ASSIGN(name(MATRIX(x), MATRIX(y)))

// An IFloat may be a user's type, which keeps its own method. Two matrices come here too, as it has fewer parameters.
#define IF_IT_IS(V, name) if (T is V) return __slang_noop_cast<T>(name(__slang_noop_cast<V>(x), __slang_noop_cast<V>(y)));
#define IF_IT_HAS_ROWS(V, name) IF_IT_IS(V, name) IF_IT_IS(V##x2, name) IF_IT_IS(V##x3, name) IF_IT_IS(V##x4, name)
#define IF_IT_HOLDS(S, name) \
    IF_IT_IS(S, name) IF_IT_HAS_ROWS(S##2, name) IF_IT_HAS_ROWS(S##3, name) IF_IT_HAS_ROWS(S##4, name)

#define OPERATORS(symbol, assigning, name, method)                                             \
    FORMS_OF(symbol, name, half) FORMS_OF(symbol, name, float) FORMS_OF(symbol, name, double)  \
    OPERATOR T operator symbol<REAL>(T x, T y) { return name(x, y); }                          \
    SHAPED_FORMS(symbol, name, T, REAL, let N : int)                                           \
    ASSIGNING_FORMS(assigning, name)                                                           \
    [Differentiable] [OverloadRank(-1)] public T operator symbol<T : IFloat>(T x, T y)         \
    {                                                                                          \
        IF_IT_HOLDS(half, name) IF_IT_HOLDS(float, name) IF_IT_HOLDS(double, name)             \
        return x.method(y);                                                                    \
    }

OPERATORS(/, /=, divide, div)
OPERATORS(%, %=, fmod, mod)

// Geometry. A length is found in units of the largest component, where no square overflows or vanishes.

FORMULA T largest<REAL, let N : int>(VECTOR v)
{
    T size = T(0);
    EACH(i, N) size = max(size, abs(v[i]));
    return detach(size);
}

// The slope of a length, which torch takes as 0 at the zero vector.
FORMULA VECTOR direction<REAL, let N : int>(VECTOR v)
{
    let unit = largest(v);
    let scaled = v / unit;
    return select(vector<bool, N>(all(v == T(0))), VECTOR(T(0)), scaled * rsqrt(dot(scaled, scaled)));
}

// The part of d across v, over the length of v. That matrix is symmetric, so it serves both modes.
FORMULA VECTOR normalize_along<REAL, let N : int>(VECTOR v, VECTOR d)
{
    let unit = largest(v);
    let scaled = v / unit;
    let inverse_square = rcp(dot(scaled, scaled));
    let change = (d - scaled * (dot(scaled, d) * inverse_square)) * sqrt(inverse_square) / unit;
    return with_slope(select(vector<bool, N>(all(d == T(0))), VECTOR(T(0)), change), change);
}

OWN(length)
{
    DERIVATIVES(length) HIDING T length<REAL, let N : int>(VECTOR x) { return slang_length(x); }
    FORMULA public PAIR<T> aotc_length_forward<REAL, let N : int>(PAIR<VECTOR> x)
    {
        return PAIR<T>(length(x.p), AS_DIFFERENTIAL(dot(direction(x.p), x.d)));
    }
    PURE public void aotc_length_backward<REAL, let N : int>(inout PAIR<VECTOR> x, T.Differential d)
    {
        x = PAIR<VECTOR>(x.p, direction(x.p) * AS_REAL(d));
    }
}

OWN(distance)
{
    [Differentiable] HIDING T distance<REAL, let N : int>(VECTOR x, VECTOR y)
    {
        return with_slope(no_diff slang_distance(x, y), length(x - y));
    }
}

OWN(normalize)
{
    DERIVATIVES(normalize) HIDING VECTOR normalize<REAL, let N : int>(VECTOR x) { return slang_normalize(x); }
    FORMULA public PAIR<VECTOR> aotc_normalize_forward<REAL, let N : int>(PAIR<VECTOR> x)
    {
        return PAIR<VECTOR>(normalize(x.p), normalize_along(x.p, x.d));
    }
    PURE public void aotc_normalize_backward<REAL, let N : int>(inout PAIR<VECTOR> x, VECTOR d)
    {
        x = PAIR<VECTOR>(x.p, normalize_along(x.p, d));
    }
}

OWN(refract)
{
    [Differentiable] HIDING VECTOR refract<REAL, let N : int>(VECTOR incident, VECTOR normal, T eta)
    {
        let cosine = dot(normal, incident);
        let square = T(1) - eta * eta * (T(1) - cosine * cosine);
        let is_reflected = square < T(0);
        let ray = incident * eta - normal * (eta * cosine + sqrt(select(is_reflected, T(1), square)));
        let formula = select(vector<bool, N>(is_reflected), VECTOR(T(0)), ray);
        return with_slope(no_diff slang_refract(incident, normal, eta), formula);
    }
}

OWN(lit)
{
    [Differentiable] HIDING float4 lit(float n_dot_l, float n_dot_h, float shine)
    {
        let specular = only_if(n_dot_l >= 0, max(pow(n_dot_h, shine), 0.0));
        return with_slope(no_diff slang_lit(n_dot_l, n_dot_h, shine), float4(1, max(n_dot_l, 0.0), specular, 1));
    }
}
