"""Compares random differentiable programs with torch. Run it with tests/ on PYTHONPATH.

python -m gradient_programs run 0:2000 --jobs 2
python -m gradient_programs show 17
python -m gradient_programs reduce 17

A seed gives the same program only with the same --without.
"""

import argparse
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from queue import SimpleQueue

import numpy as np

from .cases import case_of_seed
from .compare import MODES
from .generator import choice_names
from .printer import slang, spec_entry
from .reducer import reduce
from .runner import AGREES, OUTCOMES, PRIMAL_CHECK, Runner

_REPORT_EVERY = 50


def _seeds(text):
    first, _, end = text.partition(":")
    return range(int(first), int(end or int(first) + 1))


def _names(text):
    names, known = frozenset(filter(None, text.split(","))), choice_names() | {PRIMAL_CHECK}
    if names - known:
        raise argparse.ArgumentTypeError(
            f"cannot leave out {min(names - known)}; choose from {', '.join(sorted(known))}"
        )
    return names


def _runner(options):
    return Runner(options.backend, options.without, options.timeout)


def _run(options):
    runners, idle = [_runner(options) for _ in range(options.jobs)], SimpleQueue()
    for runner in runners:
        idle.put(runner)

    def judge(seed):
        runner = idle.get()
        try:
            return runner.judge(case_of_seed(seed, options.without), options.mode)
        finally:
            idle.put(runner)

    counts, seconds, failures, start = Counter(), Counter(), {}, time.monotonic()
    with ThreadPoolExecutor(options.jobs) as threads:
        for seed, verdict in zip(options.seeds, threads.map(judge, options.seeds)):
            counts[verdict.outcome] += 1
            seconds.update(verdict.seconds)
            if verdict.outcome != AGREES:
                summary = f"{verdict.outcome}: " + "; ".join(" ".join(each).strip() for each in verdict.symptoms)
                failures.setdefault(summary, []).append(seed)
                print(f"seed {seed} {summary}", flush=True)
            if (done := counts.total()) % _REPORT_EVERY == 0 or done == len(options.seeds):
                tally = ", ".join(f"{counts[each]} {each}" for each in OUTCOMES)
                times = ", ".join(f"{name} {total / done:.2f} s" for name, total in seconds.items())
                print(
                    f"{done} programs: {tally}; {60 * done / (time.monotonic() - start):.0f} a minute ({times})",
                    flush=True,
                )
    for runner in runners:
        runner.close()
    for summary, seeds in sorted(failures.items()):
        print(f"{summary}\n    {' '.join(map(str, seeds))}")
    return bool(failures)


def _print(case):
    print(f"// {spec_entry(case.program)}\n{slang(case.program)}", flush=True)


def _show(options):
    for seed in options.seeds:
        _print(case_of_seed(seed, options.without))


def _reduce_seed(runner, seed, without):
    case = case_of_seed(seed, without)
    verdict = runner.judge(case)
    if verdict.outcome == AGREES:
        print(f"seed {seed} agrees")
        return
    mode, _ = symptom = verdict.symptoms[0]

    def fails(candidate):
        found = runner.judge(candidate, mode)
        return found.outcome == verdict.outcome and symptom in found.symptoms

    *_, case = case, *reduce(case, fails)
    _print(case)
    for title, arrays in (("input", case.inputs), ("direction", case.directions), ("upstream", case.upstream)):
        for name, array in arrays.items():
            print(f"{title} {name} = {np.array2string(array, precision=4, separator=', ')}")
    print(f"seed {seed} {verdict.outcome}\n{runner.judge(case).details}\n", flush=True)


def _reduce(options):
    with closing(_runner(options)) as runner:
        for seed in options.seeds:
            _reduce_seed(runner, seed, options.without)


def main():
    commands = {"run": _run, "show": _show, "reduce": _reduce}
    parser = argparse.ArgumentParser(
        "gradient_programs", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("command", choices=commands)
    parser.add_argument("seeds", nargs="+", type=_seeds, help="a seed, or FIRST:END without END")
    parser.add_argument(
        "--without", type=_names, default=frozenset(), help="constructs to leave out, with commas between"
    )
    parser.add_argument("--backend", choices=("vulkan", "cuda"), default="vulkan", help="cuda is the stand-in")
    parser.add_argument("--mode", choices=MODES, default="", help="run only this kernel of each program")
    parser.add_argument("--jobs", type=int, default=1, help="programs to run at once")
    parser.add_argument("--timeout", type=float, default=60, help="seconds after which a program counts as hung")
    options = parser.parse_args()
    options.seeds = [seed for each in options.seeds for seed in each]
    return commands[options.command](options)


if __name__ == "__main__":
    sys.exit(main())
