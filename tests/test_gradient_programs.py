"""Random differentiable programs against torch. `python -m gradient_programs` runs more, and reduces one that fails."""

import pytest

pytest.importorskip("torch")

from gradient_programs.cases import case_of_seed
from gradient_programs.compare import differences
from gradient_programs.printer import project, slang

# These give short programs, which are quick to build, with many constructs between them.
SEEDS = [
    int(each)
    for each in "9 30 42 59 60 61 62 64 70 79 93 99 110 118 124 125 138 145 155 180 192 223 224 231 238 253 261 431 910".split()
]


def assert_agrees(build, seed, target):
    case = case_of_seed(seed)
    k = build(**project([case.program]), only=(target,)).load(limits={"storage_buffers": 16})
    found = differences(k, case)
    assert not found, "\n".join([slang(case.program), *map(str, found)])


@pytest.mark.vulkan_only
@pytest.mark.parametrize("seed", SEEDS)
def test_a_program_agrees_with_torch_on_vulkan(build, seed):
    assert_agrees(build, seed, "spirv")


@pytest.mark.cuda_only
@pytest.mark.parametrize("seed", SEEDS[::12])
def test_a_program_agrees_with_torch_on_cuda(build, seed):
    assert_agrees(build, seed, "ptx")
