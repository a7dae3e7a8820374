"""A kernel's call as a node of torch's autograd graph."""

import sys
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from aotc_runtime._errors import Code, Error
from aotc_runtime._routes import Route, Routes, replace_tensors


class TrackedCall:
    """One call as an autograd node. Its outputs are the tensors that it writes, then the result that it made."""

    def __init__(
        self, name: str, routes: Routes, run: Callable[[Sequence[Any]], Any], run_backward: Callable[..., Any]
    ) -> None:
        self._name, self._routes, self._run, self._run_backward = name, routes, run, run_backward

    def apply(self, given: Sequence[Any], tensors: dict[Route, Any]) -> Any:
        """Makes the call. `tensors` are those among what is given."""
        for route, tensor in tensors.items():
            if tensor.requires_grad:
                self._check_flow(route, tensor)
        result = self._routes.result
        self._given, self._inputs = given, list(tensors)
        self._outputs = [route for route in tensors if self._routes.is_written(route)]
        self._makes_result = result is not None and result not in tensors
        if result and self._makes_result:
            self._outputs.append(result)
        outputs = _function().apply(self, *tensors.values())
        return outputs[-1] if self._makes_result else given[result[0]] if result else None

    def _check_flow(self, route: Route, tensor: Any) -> None:
        argument, gradient = self._routes.arguments.get(route), self._routes.gradients.get(route)
        if not self._routes.gradients:
            why = "the kernel has no backward kernel; add `differentiable: true` to its spec"
        elif not argument or not gradient or gradient.refusal:
            why = (gradient and gradient.refusal) or "no gradient can flow there"
        elif argument.access == "write" and argument.ranks != "mapped":
            why = "the kernel may overwrite only some of it; make it an RWDiffTensor"
        elif argument.access != "read" and (tensor if tensor._base is None else tensor._base).is_leaf:
            why = "the kernel would overwrite a leaf of the graph; clone it"  # torch would object only afterwards
        else:
            return
        what = f"argument '{argument.name}'" if argument else "a tensor inside an argument"
        raise Error(f"{self._name}: {what} requires a gradient, but {why}; or pass detach()", Code.invalid_argument)

    def forward(self, context: Any, tensors: Sequence[Any]) -> tuple[Any, ...]:
        outputs = [tensor for route, tensor in zip(self._inputs, tensors) if route in self._outputs]
        changing = {each.untyped_storage().data_ptr() for each in outputs}
        context.save_for_backward(*(t.clone() if t.untyped_storage().data_ptr() in changing else t for t in tensors))
        result = self._run(self._given)
        context.mark_dirty(*outputs)
        if self._makes_result:
            if not isinstance(result, sys.modules["torch"].Tensor):
                raise Error(
                    f"{self._name}: autograd cannot follow a result that is not a torch tensor of numbers",
                    Code.invalid_argument,
                )
            outputs.append(result)
        context.mark_non_differentiable(
            *(each for route, each in zip(self._outputs, outputs) if route not in self._routes.gradients)
        )
        # The node must not hold its own outputs, or it would never be freed.
        self._given = replace_tensors(self._given, lambda _, tensor: tensor.new_empty(0).detach())
        return tuple(outputs)

    def backward(self, context: Any, upstream: Sequence[Any]) -> list[Any]:
        torch = sys.modules["torch"]
        tensors = context.saved_tensors
        saved = dict(zip(self._inputs, tensors))
        wanted = [route for route, is_wanted in zip(self._inputs, context.needs_input_grad[1:]) if is_wanted]

        def widened(like: Any) -> Any:
            dtype = torch.promote_types(like.dtype, torch.float32)
            return torch.zeros(like.shape, dtype=dtype, device=like.device)

        # Doubles have no atomic add, so torch sums the gradient of a broadcast one.
        shape = self._mapped_shape(upstream)
        for route in wanted if shape else ():
            if (argument := self._routes.arguments[route]).ranks == "mapped" and saved[route].dtype == torch.float64:
                saved[route] = saved[route].expand((*shape, *argument.inner))
        gradients = {route: widened(saved[route]) for route in wanted}
        for route, each in zip(self._outputs, upstream):
            if route in self._routes.gradients:
                gradients[route] = widened(each).copy_(each)

        def paired(route: Route, _: Any) -> Any:
            primal = saved[route].clone() if route in self._routes.written_backward else saved[route]
            return (primal, gradients[route]) if route in gradients else primal

        given = replace_tensors(self._given, paired)
        if self._makes_result and self._routes.result in gradients:
            given[self._outputs[-1][0]] = (None, gradients[self._outputs[-1]])
        self._run_backward(*given)
        # What an output held before the call had no part in it.
        flowing = [route for route in wanted if self._routes.arguments[route].access != "write"]
        return [
            gradients[route].sum_to_size(like.shape).to(like.dtype) if route in flowing else None
            for route, like in zip(self._inputs, tensors)
        ]

    def _mapped_shape(self, outputs: Sequence[Any]) -> tuple[int, ...]:
        """What the mapped arguments broadcast to, which any mapped output spans."""
        for route, output in zip(self._outputs, outputs):
            if (argument := self._routes.arguments[route]).ranks == "mapped":
                return tuple(output.shape[: output.ndim - len(argument.inner)])
        return ()


@cache
def _function() -> Any:
    autograd = sys.modules["torch"].autograd

    class Kernel(autograd.Function):  # type: ignore[misc, name-defined]
        @staticmethod
        def forward(context: Any, call: TrackedCall, *tensors: Any) -> Any:
            context.call = call
            return call.forward(context, tensors)

        @staticmethod
        @autograd.function.once_differentiable  # type: ignore[untyped-decorator]
        def backward(context: Any, *upstream: Any) -> Any:
            return None, *context.call.backward(context, upstream)

    return Kernel
