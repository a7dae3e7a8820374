name: saxpy_kernels
kernels:
  saxpy:
    source: for_aotc.slang
    args:
      x: {shape: [N]}
      y: {shape: [N]}
    grid: y
    workgroup: {x: 128}
  saxpy_structs: {source: for_aotc.slang, grid: y}
  saxpy_rows: {source: for_aotc.slang, grid: y}
