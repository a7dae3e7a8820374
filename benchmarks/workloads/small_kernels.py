"""32 small kernels, each written both for aotc and as a plain Slang entry point over dense buffers."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import yaml

_WORKGROUP = 64


class Tensor(NamedTuple):
    name: str
    element: str
    rank: int
    access: str = ""


@dataclass(frozen=True)
class Kernel:
    name: str
    tensors: list[Tensor]  # the last one is the grid
    scalars: list[str]
    body: str
    declarations: str = ""
    whole_groups: bool = False


def _family(t: str, copy: int) -> list[Kernel]:
    """Eight signatures over the element type `t`. Each does arithmetic, so that no two compile to the same code."""
    own = f"{t}_{copy}" if copy else t
    x, y, struct = Tensor("x", t, 1), Tensor("y", t, 1, "RW"), f"Body_{own}"
    matrix, result = Tensor("a", t, 2), Tensor("c", t, 2, "RW")
    kernels = [
        Kernel("axpy", [x, y], [f"{t} a"], "y[tid.x] = a * x[tid.x] + y[tid.x];"),
        Kernel("limit", [y], [f"{t} low", f"{t} high"], "y[tid.x] = clamp(y[tid.x], low, high);"),
        Kernel("gather", [x, Tensor("index", "uint", 1), y], [], "uint i = index[tid.x]; y[tid.x] += x[i];"),
        Kernel("flip", [matrix, result], [], "c[tid.y, tid.x] = -a[tid.x, tid.y];"),
        Kernel(
            "matmul",
            [matrix, Tensor("b", t, 2), result],
            [],
            f"{t} sum = 0; for (uint k = 0; k < a.shape[1]; ++k) sum += a[tid.y, k] * b[k, tid.x];"
            " c[tid.y, tid.x] = sum;",
        ),
        Kernel(
            "bias",
            [x, Tensor("v", t, 3, "RW")],
            [],
            f"v[tid.z, tid.y, tid.x] = max(v[tid.z, tid.y, tid.x] + x[tid.z], {t}(0));",
        ),
        Kernel(
            "advance",
            [Tensor("bodies", struct, 1, "RW")],
            [f"{t} dt"],
            "var b = bodies[tid.x]; b.position += b.velocity * dt; b.age += 1; bodies[tid.x] = b;",
            f"struct {struct} {{ {t} position; {t} velocity; uint age; }};",
        ),
        Kernel(
            "total",
            [y, x],
            [],
            f"uint lane = tid.x % {_WORKGROUP}; part_{own}[lane] = 0; "
            f"if (tid.x < x.shape[0]) part_{own}[lane] = x[tid.x];"
            f" for (uint width = {_WORKGROUP // 2}; width > 0; width /= 2) {{ GroupMemoryBarrierWithGroupSync();"
            f" if (lane < width) part_{own}[lane] += part_{own}[lane + width]; }}"
            f" if (lane == 0) y[tid.x / {_WORKGROUP}] = part_{own}[0];",
            f"groupshared {t} part_{own}[{_WORKGROUP}];",
            whole_groups=True,
        ),
    ]
    return [
        replace(each, name=f"{each.name}_{own}", body=each.body + _extra(each, 1_000_000 + copy) * bool(copy))
        for each in kernels
    ]


def _extra(kernel: Kernel, number: int) -> str:
    """A statement that sets a kernel's code apart by `number`."""
    written = next(each for each in kernel.tensors if each.access)
    first, second = (f"{written.name}[{', '.join([index] * written.rank)}]" for index in "01")
    return f" if (tid.x == {number}) {first} = {second};"


def kernels(count: int) -> list[Kernel]:
    """Copies of the first 32, each a little different."""
    elements = ("float", "int", "float2", "float4")
    return [kernel for copy in range(count // 32) for element in elements for kernel in _family(element, copy)]


KERNELS = kernels(32)


def write_spec(folder: Path, one_file: bool, count: int = len(KERNELS)) -> Path:
    folder.mkdir()
    sources: dict[str, str] = {}
    entries = {}
    for kernel in kernels(count):
        source = "kernels.slang" if one_file else f"{kernel.name}.slang"
        sources[source] = sources.get(source, "import aotc;\n") + _for_aotc(kernel)
        entries[kernel.name] = {"source": source} | _launch(kernel)
    for source, text in sources.items():
        (folder / source).write_text(text)
    spec = folder / "kernels.yaml"
    spec.write_text(yaml.safe_dump({"name": "small", "kernels": entries}))
    return spec


def edit_one(spec: Path, number: int) -> str:
    """Changes the code of the first kernel of a spec in one file, and moves the others down. Gives its name."""
    kernel, source = KERNELS[0], spec.with_name("kernels.slang")
    source.write_text(source.read_text().replace(kernel.body, f"{kernel.body}\n{_extra(kernel, number)}", 1))
    return kernel.name


def write_entry_points(folder: Path) -> list[Path]:
    """One file for each kernel, named as its entry point."""
    folder.mkdir()
    paths = [folder / f"{kernel.name}.slang" for kernel in KERNELS]
    for path, kernel in zip(paths, KERNELS):
        path.write_text(_as_entry_point(kernel))
    return paths


def _launch(kernel: Kernel) -> dict[str, object]:
    grid = kernel.tensors[-1].name
    if kernel.whole_groups:
        return {
            "args": {grid: {"shape": ["N"]}},
            "groups": f"ceil_div(N, {_WORKGROUP})",
            "workgroup": {"x": _WORKGROUP},
        }
    return {"grid": grid}


def _function(kernel: Kernel, attributes: str, parameters: list[str], body: str) -> str:
    signature = ", ".join(["uint3 tid : SV_DispatchThreadID", *parameters])
    return f"{kernel.declarations}\n{attributes}\nvoid {kernel.name}({signature})\n{{\n    {body}\n}}\n"


def _for_aotc(kernel: Kernel) -> str:
    tensors = [f"{each.access}Tensor<{each.element}, {each.rank}> {each.name}" for each in kernel.tensors]
    return _function(kernel, "", tensors + kernel.scalars, kernel.body)


def _as_entry_point(kernel: Kernel) -> str:
    buffers = [f"{each.access}StructuredBuffer<{each.element}> {each.name}" for each in kernel.tensors]
    shapes = [f"uint3 {each.name}_shape" for each in kernel.tensors]
    parameters = [f"uniform {each}" for each in buffers + shapes + kernel.scalars]
    grid = kernel.tensors[-1]
    outside = " || ".join(f"tid[{axis}] >= {grid.name}_shape[{grid.rank - 1 - axis}]" for axis in range(grid.rank))
    guard = "" if kernel.whole_groups else f"if ({outside}) return; "
    body = re.sub(r"(\w+)\[([^]]*,[^]]*)\]", _flat_subscript, kernel.body).replace(".shape", "_shape")
    return _function(kernel, f'[shader("compute")] [numthreads({_WORKGROUP}, 1, 1)]', parameters, guard + body)


def _flat_subscript(subscript: re.Match[str]) -> str:
    name, (flat, *indices) = subscript[1], subscript[2].split(", ")
    for dimension, index in enumerate(indices, 1):
        flat = f"({flat} * {name}_shape[{dimension}] + {index})"
    return f"{name}[{flat}]"
