import aotc;

void saxpy(uint3 tid : SV_DispatchThreadID, float a, Tensor<float, 1> x, RWTensor<float, 1> y)
{
    y[tid.x] = a * x[tid.x] + y[tid.x];
}

struct Body { float3 pos; float mass; }

void saxpy_structs(uint3 tid : SV_DispatchThreadID, float a, Tensor<Body, 1> x, RWTensor<Body, 1> y)
{
    let from = x[tid.x];
    var to = y[tid.x];
    to.pos += a * from.pos;
    to.mass += a * from.mass;
    y[tid.x] = to;
}

void saxpy_rows(uint2 tid : SV_DispatchThreadID, float a, Tensor<float, 2> x, RWTensor<float, 2> y)
{
    y[tid] = a * x[tid] + y[tid];
}
