name: bounds_kernels
targets: spirv
kernels:
  scale: {source: bounds.slang, grid: y}
  scale_unchecked: {source: bounds.slang, function: scale, grid: y, bounds: unchecked}
  gather: {source: bounds.slang, grid: y}
  gather_unchecked: {source: bounds.slang, function: gather, grid: y, bounds: unchecked}
  stencil: {source: bounds.slang, grid: y}
  stencil_unchecked: {source: bounds.slang, function: stencil, grid: y, bounds: unchecked}
  convolution: {source: bounds.slang, grid: y}
  convolution_unchecked: {source: bounds.slang, function: convolution, grid: y, bounds: unchecked}
  scattered: {source: bounds.slang, grid: y}
  scattered_unchecked: {source: bounds.slang, function: scattered, grid: y, bounds: unchecked}
