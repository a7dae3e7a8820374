import aotc;

void scale(uint2 at : SV_DispatchThreadID, Tensor<float, 2> x, WTensor<float, 2> y) { y[at] = 2 * x[at]; }

void gather(uint2 at : SV_DispatchThreadID, Tensor<float, 2> x, WTensor<float, 2> y, Tensor<int, 2> rows)
{
    y[at] = x[rows[at], at.x];
}

void stencil(int2 at : SV_DispatchThreadID, Tensor<float, 2> x, WTensor<float, 2> y)
{
    let last = int2(x.shape[1], x.shape[0]) - 1;
    y[at] = x[max(at - int2(1, 0), 0)] + x[min(at + int2(1, 0), last)] + x[max(at - int2(0, 1), 0)] +
            x[min(at + int2(0, 1), last)] - 4 * x[at];
}

void convolution(int2 at : SV_DispatchThreadID, Tensor<float, 2> x, WTensor<float, 2> y, Tensor<float, 2> weights)
{
    float sum = 0;
    for (int row = 0; row < weights.shape[0]; ++row)
        for (int column = 0; column < weights.shape[1]; ++column)
            sum += x[at.y + row, at.x + column] * weights[row, column];
    y[at] = sum;
}

// Its offsets are data, so no launch can settle them.
void scattered(int2 at : SV_DispatchThreadID, Tensor<float, 2> x, WTensor<float, 2> y, Tensor<int2, 1> taps)
{
    float sum = 0;
    for (int tap = 0; tap < taps.shape[0]; ++tap)
        sum += x[at + taps[tap]];
    y[at] = sum;
}
