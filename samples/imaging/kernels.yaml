# yaml-language-server: $schema=../../schemas/kernels.schema.json
name: imaging
targets: {spirv: {profile: android-2022}, ptx: {}}
kernels:
  from_nv12:
    source: imaging.slang
    args:
      luma: {storage: uint8, shape: [H, W]}
      chroma: {storage: uint8, shape: ["ceil_div(H, 2)", "ceil_div(W, 2)"]}
      image: {format: rgba8, shape: [H, W]}
    grid: image
  resize:
    source: imaging.slang
    args:
      smooth: {type: sampler, filter: linear, address: clamp}
      dst: {format: rgba16f}
    grid: dst
  blur:
    source: imaging.slang
    template_args: {RADIUS: [1, 2, 4]}
    args:
      src: {shape: [H, W]}
      dst: {format: rgba16f, shape: [H, W]}
    grid: dst
  tone_map:
    source: imaging.slang
    args:
      src: {shape: [H, W]}
      dst: {format: rgba8, shape: [H, W]}
    grid: dst
