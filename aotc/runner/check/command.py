"""From the command line to the report."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import aotc_runtime as rt
import numpy as np

from aotc import manifest
from aotc.diagnostics import Refusal
from aotc.runner.bundle import Bundle
from aotc.runner.call import Call, variants_for
from aotc.runner.check.agreement import Agreement, Reference
from aotc.runner.check.derivatives import InputCheck, Outcome
from aotc.runner.check.differences import Verdict
from aotc.runner.check.function import Derivative, Function
from aotc.runner.check.rig import Rig
from aotc.runner.devices import every_device

_ON_PURPOSE = (
    "A gradient that the source stops or replaces on purpose, with detach(), no_diff or a custom derivative, "
    "differs from finite differences too."
)


@dataclass
class _Device:
    name: str
    forward: Rig
    derivatives: dict[str, Derivative]


def check_kernel(bundle: Bundle, kernel: manifest.Kernel, choice: str | None, texts: Mapping[str, str]) -> None:
    """Prints what agrees, and raises Refusal with the first thing that does not."""
    derived = [each for each in bundle.manifest.kernels if _forward_name(each) == kernel.name]
    if name := _forward_name(kernel):
        kernel, derived = bundle.kernel(name), [kernel]
    if gradients := [each for each in texts if each.endswith(".gradient") and _is_gradient(each, derived)]:
        print(f"note: --check picks its own gradients, and leaves out {', '.join(gradients)}", file=sys.stderr)
    texts = {name: text for name, text in texts.items() if name not in gradients}
    with np.errstate(all="ignore"):  # NaN and overflow are among the things that are checked
        _Check(_set_up(bundle, kernel, derived, choice, texts), [each.name for each in derived]).run()


def _forward_name(kernel: manifest.Kernel) -> str | None:
    is_derived = any(each.part == "gradient" for each in kernel.variants[0].arguments)
    return kernel.name.rpartition("_")[0] if is_derived else None


def _is_gradient(name: str, kernels: list[manifest.Kernel]) -> bool:
    arguments = (each for kernel in kernels for variant in kernel.variants for each in variant.arguments)
    return any(each.name == name and each.part == "gradient" for each in arguments)


def _set_up(
    bundle: Bundle,
    kernel: manifest.Kernel,
    derived: list[manifest.Kernel],
    choice: str | None,
    texts: Mapping[str, str],
) -> list[_Device]:
    """Those that can run the kernel. The values are read once, so that each gets the same."""
    devices: list[_Device] = []
    given: dict[str, Any] = {}
    options: dict[str, int | str] | None = None

    def rig_for(wanted: manifest.Kernel, name: str, kernels: rt.Kernels) -> Rig | None:
        alike = [each for each in variants_for(wanted, kernels.device) if _options(each) == options]
        reason = kernels.why_not(wanted.name).get(alike[0].label) if alike else "it was not built for this back end"
        try:
            if not reason:
                rig = Rig(bundle, kernels, wanted, alike[0], given)
                rig.run({})
                return rig
        except rt.Error as error:
            if error.code not in (rt.Code.unsupported, rt.Code.out_of_memory):
                raise Refusal(f"on {name}: {error}") from None
            reason = str(error)
        print(f"  skipped, as it cannot run {wanted.name}: {reason}")
        return None

    for name, device in every_device(choice, kernel):
        if isinstance(device, rt.Error):
            print(f"{name}: skipped: {device}")
            continue
        print(f"{name}: {device.name}")
        if options is None and variants_for(kernel, device):
            call = Call(bundle, kernel, device, texts)
            given, options = call.on_host(), _options(call.variant)
        kernels = bundle.load(device)
        if forward := rig_for(kernel, name, kernels):
            rigs = filter(None, (rig_for(each, name, kernels) for each in derived))
            devices.append(_Device(name, forward, {each.kernel.name: Derivative(each, forward) for each in rigs}))
    if not devices:
        raise Refusal(f"no device can run '{kernel.name}'")
    if not choice:  # the first takes the finite differences
        devices.sort(key=lambda each: each.forward.roughness())
    if len(kernel.variants) > 1:
        print(f"variant: {devices[0].forward.variant.label}")
    return devices


def _options(variant: manifest.Variant) -> dict[str, int | str]:
    """Without the layout, which each back end has its own of."""
    return {name: value for name, value in variant.options.items() if name != "layout" or not variant.is_one_layout}


class _Check:
    def __init__(self, devices: list[_Device], derived: list[str]) -> None:
        self._devices, self._kernel = devices, devices[0].forward.kernel.name
        self._able = {name: [each for each in devices if name in each.derivatives] for name in derived}
        self._errors: list[str] = []
        self._judged = dict.fromkeys([self._kernel, *derived], 0)
        self._unjudged = 0

    def run(self) -> None:
        if not self._able:
            print(f"{self._kernel} has no derivatives in this bundle")
        for device in self._devices:
            if own := [device.derivatives[name] for name, able in self._able.items() if able and able[0] is device]:
                self._check_derivatives(device, own)
        unchecked = [name for name in self._able if not self._judged[name]]
        self._compare_devices()
        if self._errors:
            raise Refusal(self._errors[0])
        if unchecked:
            advice = "try other values" if self._able[unchecked[0]] else "no device can run it"
            raise Refusal(f"no derivative of {unchecked[0]} could be judged; {advice}")
        if judged := sum(self._judged.values()):
            print(f"No difference found in {judged:,} values; {self._unjudged:,} could not be judged.")
        elif self._unjudged:
            raise Refusal("no value could be judged; try others")
        else:
            print("Nothing was checked.")

    def _check_derivatives(self, device: _Device, derivatives: list[Derivative]) -> None:
        function = Function(device.forward, derivatives)
        print(f"Against finite differences, on {device.name}:")
        for field in function.inputs:
            if field in function.no_diff:
                self._unjudged += field.size
            else:
                able = [each for each in derivatives if field in each.inputs]
                for derivative, outcome in zip(able, InputCheck(function, field).run(able), strict=True):
                    print(f"  {derivative.name}, {field.name}: {self._tally(derivative.name, outcome)}", flush=True)
        for field in function.no_diff:
            print(f"  {field.name}: not judged: no gradient reaches this field, so it is taken to be no_diff")
        for derivative in derivatives:
            for name, reason in derivative.rig.refusals.items():
                print(f"  {derivative.name}, {name}: not judged: {reason}")
            if not derivative.is_backward:
                primal = derivative.rig.run(derivative.seeded(derivative.random_seeds()))
                found = Reference(device.forward, {}, f"from {self._kernel}").compare(primal, f"from {derivative.name}")
                self._note(f"{derivative.name}, its primal against {self._kernel}", found)

    def _tally(self, kernel: str, outcome: Outcome) -> str:
        if outcome.difference:
            self._errors.append(f"{outcome.difference}\n{_ON_PURPOSE}")
            return f"differs at {outcome.place}"
        right, unreached = int((outcome.verdicts == Verdict.RIGHT).sum()), int((~outcome.is_reached).sum())
        unclear = len(outcome.verdicts) - right - unreached
        self._judged[kernel] += right
        self._unjudged += unclear + unreached
        parts = [f"{right:,} of {len(outcome.verdicts):,} agree"]
        parts += [f"{unclear:,} could not be judged (a kink, NaN, infinity or rounding noise)"] * bool(unclear)
        parts += [f"{unreached:,} were only searched together, as they share their outputs"] * bool(unreached)
        return "; ".join(parts)

    def _note(self, subject: str, found: Agreement) -> None:
        if found.difference:
            self._errors.append(f"{subject}: {found.difference}")
            print(f"  {subject}: differs")
            return
        self._judged[self._kernel] += found.values - found.unjudged
        self._unjudged += found.unjudged
        unclear = f"; {found.unjudged:,} could not be judged (they differ, but rounding can explain it)"
        print(
            f"  {subject}: {found.values - found.unjudged:,} of {found.values:,} agree{unclear * bool(found.unjudged)}"
        )

    def _compare_devices(self) -> None:
        first, *others = self._devices
        if not others:
            print(f"There is no other device to compare {first.name} with.")
            return
        print("Between devices:")
        self._compare([(each.name, each.forward) for each in self._devices], {})
        for name, able in self._able.items():
            if len(able) > 1:
                derivative = able[0].derivatives[name]
                rigs = [(each.name, each.derivatives[name].rig) for each in able]
                self._compare(rigs, derivative.seeded(derivative.random_seeds()))

    def _compare(self, rigs: list[tuple[str, Rig]], changes: Mapping[str, Any]) -> None:
        (first, rig), *others = rigs
        reference = Reference(rig, changes, f"on {first}")
        for name, other in others:
            self._note(
                f"{rig.kernel.name}, {name} against {first}", reference.compare(other.run(changes), f"on {name}")
            )
