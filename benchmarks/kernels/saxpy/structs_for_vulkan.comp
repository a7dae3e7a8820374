#version 450

struct Body { vec3 pos; float mass; };

layout(local_size_x = 128) in;
layout(push_constant) uniform Parameters { float a; uint count; };
layout(binding = 0) readonly buffer X { Body x[]; };
layout(binding = 1) buffer Y { Body y[]; };

void main()
{
    uint i = gl_GlobalInvocationID.x;
    if (i >= count)
        return;
    Body from = x[i], to = y[i];
    to.pos += a * from.pos;
    to.mass += a * from.mass;
    y[i] = to;
}
