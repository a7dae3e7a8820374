name: first
kernels:
  add: {source: kernels.slang, grid: y, template_args: {T: [float]}, args: {x: {shape: [H, W]}, y: {shape: [H, W]}}}
