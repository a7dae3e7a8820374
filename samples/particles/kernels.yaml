# yaml-language-server: $schema=../../schemas/kernels.schema.json
name: sim
targets: {spirv: {profile: android-2022}, ptx: {}}
kernels:
  integrate:
    source: particles.slang
    grid: particles
  splat:
    source: particles.slang
    grid: points
  energy:
    source: particles.slang
    args:
      particles: {shape: [N]}
    groups: {x: "ceil_div(N, 64)"}
    workgroup: {x: 64}
