import aotc;

struct Moving { float3 p; float3 v; }
struct Mixed { float a; float2 b; bool c; float3 d; }
struct Job { Tensor<float, 1> factors[2]; float scale; RWTexture2D<float> out; }
interface IActivation { static float apply(float x); }
struct Relu : IActivation { static float apply(float x) { return max(x, 0); } }
struct Square : IActivation { static float apply(float x) { return x * x; } }

void move(uint i : SV_DispatchThreadID, RWTensor<Moving, 1> s) { s[i].p += s[i].v; }
void drift(uint i : SV_DispatchThreadID, RWTensor<float3, 1> p, Tensor<float3, 1> v) { p[i] += v[i]; }
void values(Mixed m, float2x3 matrix, half h, uint u, WTensor<float, 1> out)
{
    out[0] = m.a + m.b.x + m.b.y + float(m.c) + dot(m.d, float3(1));
    out[1] = mul(matrix, float3(1, 10, 100)).y;
    out[2] = h;
    out[3] = u >> 24;
}
void add<T : IArithmetic>(uint2 t : SV_DispatchThreadID, Tensor<T, 2> x, T by, WTensor<T, 2> y) { y[t] = x[t] + by; }
void activate<A : IActivation, let GAIN : int>(uint i : SV_DispatchThreadID, RWTensor<float, 1> x) { x[i] = GAIN * A.apply(x[i]); }
void multiply(uint2 t : SV_DispatchThreadID, Job job) { job.out[t] = job.factors[0][t.x] * job.factors[1][t.x] * job.scale; }
void copy(uint2 t : SV_DispatchThreadID, Texture2D<float4> src, RWTexture2D<float4> dst) { dst[t] = src[t]; }
void twice(uint2 t : SV_DispatchThreadID, TextureTensor<float, 2> x, RWTextureTensor<float, 2> y) { y[t] = 2 * x[t]; }
void four(Tensor<float, 4> a, Tensor<float, 4> b, Tensor<float, 4> c, WTensor<float, 4> d) { d[0, 0, 0, 0] = a[0, 0, 0, 0]; }

// Names that Python, C++ or the loaders own.
struct load { int lambda; int template_; int delete; }
struct Kernels { RWTensor<int, 0> def; load load; }
void prepare(Kernels self, int lambda, int lambda_, int module_, int errno) { self.def.store(self.load.delete + lambda + lambda_ * 2 + module_ + errno); }

[Differentiable] float product(float a, float x, float y) { return a * x * y; }
[Differentiable] float power(float x, int n)
{
    float result = 1;
    [MaxIters(3)] for (int i = 0; i < n; ++i) result *= x;
    return result;
}
[Differentiable] void clip(uint i : SV_DispatchThreadID, RWDiffTensor<float, 1> x, WDiffTensor<float, 1> y, WDiffTensor<float, 1> even)
{
    x[i] = x[i] * x[i];
    y[i] = x[i];
    if (x[i] > 4) y[i] = 4;
    even[2 * i] = x[i];
}
[numthreads(2, 1, 1)] void existing(uint i : SV_DispatchThreadID, RWStructuredBuffer<float> data, uniform float by) { data[i] *= by; }
void counted(uint i : SV_DispatchThreadID, Tensor<uint, 0> count, RWTensor<float, 1> x) { x[i] += 1; }
