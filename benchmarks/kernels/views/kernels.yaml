name: views_kernels
kernels:
  add: {source: add.slang, map: [x, y]}
  add_half:
    source: add.slang
    function: add
    map: [x, y]
    args: {x: {storage: half}, y: {storage: half}, out: {storage: half}}
  add_uint8:
    source: add.slang
    function: add
    map: [x, y]
    args: {x: {storage: uint8}, y: {storage: uint8}, out: {storage: uint8}}
