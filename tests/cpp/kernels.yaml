name: first
kernels:
  move: {source: kernels.slang, grid: s}
  drift: {source: kernels.slang, grid: p}
  values: {source: kernels.slang, grid: 1}
  add: {source: kernels.slang, grid: y, template_args: {T: [float, int]}, args: {x: {shape: [H, W]}, y: {shape: [H, W]}}}
  activate: {source: kernels.slang, grid: x, template_args: {A: [Relu, Square], GAIN: [1, 3]}}
  multiply: {source: kernels.slang, grid: job.out}
  copy: {source: kernels.slang, grid: dst, args: {dst: {format: [rgba8, rgba16f]}}}
  twice: {source: kernels.slang, grid: y}
  four: {source: kernels.slang, grid: 1}
  prepare: {source: kernels.slang, grid: 1}
  class: {source: kernels.slang, function: move, grid: s}
  product: {source: kernels.slang, map: [x, y], differentiable: true}
  power: {source: kernels.slang, map: x, differentiable: bwd}
  clip: {source: kernels.slang, grid: x, differentiable: bwd}
  existing: {source: kernels.slang}
  counted: {source: kernels.slang, grid: {x: count, max: N}, args: {x: {shape: [N]}}}
