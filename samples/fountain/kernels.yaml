name: fountain
targets: {spirv: {profile: android-2022}}
kernels:
  emit: {source: fountain.slang, grid: births}
  grow: {source: fountain.slang, grid: 1}
  rank_in_blocks:
    source: fountain.slang
    args: {particles: {shape: [N]}, block_starts: {shape: ["ceil_div(N, 128)"]}}
    groups: "ceil_div(N, 128)"
    workgroup: 128
  scan_blocks: {source: fountain.slang, groups: 1, workgroup: 128}
  compact:
    source: fountain.slang
    args: {particles: {shape: [N]}, block_starts: {shape: ["ceil_div(N, 128)"]}, survivors: {shape: [N]}}
    grid: {x: count, max: N}
  integrate:
    source: fountain.slang
    args: {before: {shape: [N]}, after: {shape: [N]}}
    grid: {x: count, max: N}
  splat:
    source: fountain.slang
    args: {particles: {shape: [N]}, light: {shape: [H, W, 3]}}
    grid: {x: count, max: N}
  draw:
    source: fountain.slang
    args: {light: {shape: [H, W, 3]}, image: {format: rgba8, shape: [H, W]}}
    grid: image
