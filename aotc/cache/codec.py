"""Jobs and their answers as JSON. Reading it makes only the plain records listed here, and runs no code."""

import base64
import json
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any

from aotc import slang_types
from aotc.slang import jobs


@cache
def _tag(kind: Any) -> str:
    return f"{kind.__module__}.{kind.__name__}".removeprefix("builtins.").removeprefix("aotc.")


_MAKERS: dict[str, Callable[..., object]] = {
    "tuple": lambda *items: items,
    "list": lambda *items: list(items),
    "set": lambda *items: set(items),
    "frozenset": lambda *items: frozenset(items),
    "dict": lambda *pairs: dict(pairs),
    "bytes": base64.b64decode,
}
_MAKERS |= {
    _tag(each): each
    for module in (slang_types, jobs)
    for each in vars(module).values()
    if isinstance(each, type) and is_dataclass(each)
}
_SCALARS = (str, int, bool, float, type(None))


@cache
def _compared_fields(record: Any) -> list[str]:
    return [field.name for field in fields(record) if field.compare]


def _plain(value: Any) -> Any:
    kind = type(value)
    if kind in _SCALARS:
        return value
    if kind in (tuple, list):
        parts = value
    elif kind is dict:
        parts = value.items()
    elif kind in (set, frozenset):
        parts = sorted(value)
    elif kind is bytes:
        parts = [base64.b64encode(value).decode()]
    else:
        parts = [getattr(value, name) for name in _compared_fields(value.__class__)]
    return {_tag(value.__class__): [each if type(each) in _SCALARS else _plain(each) for each in parts]}


def _made(tagged: dict[str, list[Any]]) -> object:
    [(kind, parts)] = tagged.items()
    return _MAKERS[kind](*parts)


_ENCODER = json.JSONEncoder(separators=(",", ":"), check_circular=False)
_DECODER = json.JSONDecoder(object_hook=_made)


def encode(value: object) -> bytes:
    """Equal values give equal bytes, in any process."""
    return _ENCODER.encode(_plain(value)).encode()


def decode(content: bytes) -> Any:
    return _DECODER.decode(content.decode())
