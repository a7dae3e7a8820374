"""The 32 small kernels for Taichi, as the text of a program that saves them as an AOT module.

usage of that program: python FILE OUTPUT CACHE
"""

from pathlib import Path

_START = """import sys
import taichi as ti

ti.init(arch=ti.vulkan, enable_fallback=False, offline_cache=True, offline_cache_file_path=sys.argv[2])
module = ti.aot.Module()
"""

# Taichi's arrays cannot hold structs, so `advance` takes one for each field.
_FAMILY = """
T = {type}
A1, A2, A3 = (ti.types.ndarray(T, ndim=n) for n in (1, 2, 3))
U1 = ti.types.ndarray(ti.u32, ndim=1)

@ti.kernel
def axpy_{name}(x: A1, y: A1, a: T):
    for i in y:
        y[i] = a * x[i] + y[i]

@ti.kernel
def limit_{name}(y: A1, low: T, high: T):
    for i in y:
        y[i] = ti.min(ti.max(y[i], low), high)

@ti.kernel
def gather_{name}(x: A1, index: U1, y: A1):
    for i in y:
        y[i] = y[i] + x[ti.i32(index[i])]

@ti.kernel
def flip_{name}(a: A2, c: A2):
    for i, j in c:
        c[i, j] = -a[j, i]

@ti.kernel
def matmul_{name}(a: A2, b: A2, c: A2):
    for i, j in c:
        total = a[i, 0] * 0
        for k in range(a.shape[1]):
            total += a[i, k] * b[k, j]
        c[i, j] = total

@ti.kernel
def bias_{name}(x: A1, v: A3):
    for i, j, k in v:
        v[i, j, k] = ti.max(v[i, j, k] + x[i], 0)

@ti.kernel
def advance_{name}(position: A1, velocity: A1, age: U1, dt: T):
    for i in position:
        position[i] = position[i] + velocity[i] * dt
        age[i] = age[i] + 1

@ti.kernel
def total_{name}(y: A1, x: A1):
    for i in x:
        y[i // 64] += x[i]

for kernel in (axpy_{name}, limit_{name}, gather_{name}, flip_{name}, matmul_{name}, bias_{name}, advance_{name},
               total_{name}):
    module.add_kernel(kernel)
"""

_TYPES = {"float": "ti.f32", "int": "ti.i32", "float2": "ti.math.vec2", "float4": "ti.math.vec4"}


def write_program(path: Path) -> Path:
    families = "".join(_FAMILY.format(name=name, type=type_) for name, type_ in _TYPES.items())
    path.write_text(f"{_START}{families}\nmodule.save(sys.argv[1])\n")
    return path
