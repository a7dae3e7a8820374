# `make generated` compiles this into src/sizing_kernel.inc.
name: runtime
targets: spirv
kernels:
  count_groups: {source: sizing.slang, groups: 1, workgroup: 1, bounds: unchecked}
