import aotc;

static const uint BLOCK = 128;

struct Particle
{
    float2 pos;  // 0 to 1 across the image, with y up
    float2 vel;
    float life;  // seconds left
    uint rank;   // among the living of its block
};

float random(inout uint state)
{
    state = state * 747796405 + 2891336453u;
    let mixed = ((state >> 15) ^ state) * 277803737;
    return float(mixed >> 8) / 16777216.0;
}

/// Adds `births` particles after the living, as far as there is room.
void emit(uint i : SV_DispatchThreadID, Tensor<uint, 0> count, WTensor<Particle, 1> particles, uint births, uint frame)
{
    let slot = count.load() + i;
    if (slot >= particles.shape[0])
        return;
    uint state = (frame * births + i) * 2654435761u;
    let left = random(state);
    let right = random(state);
    let up = random(state);
    let life = random(state);
    particles[slot] = { float2(0.5, 0.05), float2(0.3 * (right - left), 0.9 + 0.4 * up), 1.0 + 1.5 * life, 0 };
}

void grow(RWTensor<uint, 0> count, uint births, uint capacity) { count.store(min(count.load() + births, capacity)); }

groupshared uint sums[BLOCK];

// The sum of the values of this thread and those before it in the group.
uint prefix_sum(uint lane, uint value)
{
    GroupMemoryBarrierWithGroupSync();
    sums[lane] = value;
    for (uint step = 1; step < BLOCK; step *= 2)
    {
        GroupMemoryBarrierWithGroupSync();
        if (lane >= step)
            value += sums[lane - step];
        GroupMemoryBarrierWithGroupSync();
        sums[lane] = value;
    }
    GroupMemoryBarrierWithGroupSync();
    return value;
}

/// Numbers the living within each block, and leaves each block's total in `block_starts`.
void rank_in_blocks(
    uint i : SV_DispatchThreadID, uint lane : SV_GroupIndex,
    Tensor<uint, 0> count, RWTensor<Particle, 1> particles, WTensor<uint, 1> block_starts)
{
    let lives = i < count.load() && particles[i].life > 0;
    let total = prefix_sum(lane, uint(lives));
    if (lives)
    {
        var p = particles[i];
        p.rank = total - 1;
        particles[i] = p;
    }
    if (lane == BLOCK - 1)
        block_starts[i / BLOCK] = total;
}

/// Turns the blocks' totals into their starts.
void scan_blocks(uint lane : SV_GroupIndex, RWTensor<uint, 1> block_starts, WTensor<uint, 0> living)
{
    uint carry = 0;
    for (uint first = 0; first < block_starts.shape[0]; first += BLOCK)
    {
        let is_inside = first + lane < block_starts.shape[0];
        uint own = 0;
        if (is_inside)
            own = block_starts[first + lane];
        let total = prefix_sum(lane, own);
        if (is_inside)
            block_starts[first + lane] = carry + total - own;
        carry += sums[BLOCK - 1];
    }
    if (lane == 0)
        living.store(carry);
}

void compact(
    uint i : SV_DispatchThreadID,
    Tensor<uint, 0> count, Tensor<Particle, 1> particles, Tensor<uint, 1> block_starts, WTensor<Particle, 1> survivors)
{
    let p = particles[i];
    if (p.life > 0)
        survivors[block_starts[i / BLOCK] + p.rank] = p;
}

void integrate(
    uint i : SV_DispatchThreadID, Tensor<uint, 0> count, Tensor<Particle, 1> before, WTensor<Particle, 1> after, float dt)
{
    var p = before[i];
    p.vel.y -= dt;
    p.pos += p.vel * dt;
    p.life -= dt;
    after[i] = p;
}

/// Adds each particle's colour to its pixel. Young ones are blue, and old ones orange.
void splat(uint i : SV_DispatchThreadID, Tensor<uint, 0> count, Tensor<Particle, 1> particles, AtomicTensor<uint, 3> light)
{
    let p = particles[i];
    if (any(p.pos <= 0) || any(p.pos >= 1))
        return;
    let column = min(int(p.pos.x * light.shape[1]), int(light.shape[1]) - 1);
    let row = min(int((1 - p.pos.y) * light.shape[0]), int(light.shape[0]) - 1);
    let colour = lerp(float3(150, 60, 10), float3(15, 70, 150), saturate(p.life / 1.5));
    for (int channel = 0; channel < 3; ++channel)
        light.add(row, column, channel, uint(colour[channel]));
}

void draw(uint2 at : SV_DispatchThreadID, Tensor<uint, 3> light, RWTexture2D<float4> image)
{
    let sum = float3(light[at.y, at.x, 0], light[at.y, at.x, 1], light[at.y, at.x, 2]);
    image[at] = float4(sum / (sum + 150), 1);
}
