import aotc;

[Differentiable] float[N] fixed<let N : int>(float x[N], DiffTensor<float, 2> weights)
{
    float y[N];
    [MaxIters(N)] for (int row = 0; row < N; ++row)
    {
        float sum = 0;
        [MaxIters(N)] for (int column = 0; column < N; ++column)
            sum += weights[row, column] * x[column];
        y[row] = sum * sum;
    }
    return y;
}

[Differentiable] float[N] counted<let N : int>(float x[N], DiffTensor<float, 2> weights)
{
    float y[N] = {};
    [MaxIters(N)] for (int row = 0; row < weights.shape[0]; ++row)
    {
        float sum = 0;
        [MaxIters(N)] for (int column = 0; column < weights.shape[1]; ++column)
            sum += weights[row, column] * x[column];
        y[row] = sum * sum;
    }
    return y;
}
