#version 450

layout(local_size_x = 16, local_size_y = 8) in;
layout(push_constant) uniform Parameters { float a; uint width; uint height; };
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) buffer Y { float y[]; };

void main()
{
    uvec2 at = gl_GlobalInvocationID.xy;
    uint i = at.y * width + at.x;
    if (all(lessThan(at, uvec2(width, height))))
        y[i] = a * x[i] + y[i];
}
