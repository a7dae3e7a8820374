# yaml-language-server: $schema=../../schemas/kernels.schema.json
name: mlp
targets: {spirv: {profile: android-2022}, ptx: {}}
kernels:
  colour:
    source: mlp.slang
    map: at
  loss:
    source: mlp.slang
    map: [at, target]
    differentiable: bwd
    targets: {spirv: {profile: android-2025}, ptx: {}}  # training binds more than four buffers
  adam:
    source: mlp.slang
    map: [weight, gradient, moments]
