"""What kernels.yaml may say. schemas/kernels.schema.json is exported from here."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
    StringConstraints,
    WithJsonSchema,
    model_validator,
)

from aotc.formats import FORMATS, STORAGES

_Item = TypeVar("_Item")


def _shorthand(expand: Callable[[Any], Any], short_form: Callable[[Any], Any]) -> GetPydanticSchema:
    """Also accepts a short form, which `expand` turns into the long one before it is checked."""
    return GetPydanticSchema(
        BeforeValidator(expand).__get_pydantic_core_schema__,
        lambda schema, handler: {"anyOf": [short_form(long_form := handler(schema)), long_form]},
    )


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _one_of(names: list[str]) -> WithJsonSchema:
    return WithJsonSchema({"enum": names})


Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_]*$", max_length=100)]
Identifier = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$", max_length=100)]
Text = Annotated[
    str,
    StringConstraints(pattern=r"^[^\x00-\x1f]*$", max_length=4096),
    WithJsonSchema({"type": ["string", "number", "boolean"]}),
]
Formula = Annotated[Text, Field(description="A size: numbers, names, + - * //, ceil_div, min and max.")]
OneOrMore = Annotated[list[_Item], Field(min_length=1), _shorthand(_as_list, lambda schema: schema["items"])]


Architecture = Annotated[str, StringConstraints(pattern=r"^sm_[0-9]{2,3}$")]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_keys(cls, data: Any) -> Any:
        """A known key with nothing after it counts as left out."""
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if value is not None or key not in cls.model_fields}


class SpirvOptions(_Section):
    profile: Text | None = Field(
        default=None,
        description="The oldest device: vulkan-1.1, android-2022, android-2025, or a Vulkan Profiles JSON file.",
    )


class PtxOptions(_Section):
    arch: OneOrMore[Architecture] = Field(
        default=[], description="Each gets PTX and a cubin. By default, PTX for sm_53."
    )


class Targets(_Section):
    spirv: SpirvOptions | None = None
    ptx: PtxOptions | None = None


def _as_targets(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: options or {} for name, options in value.items()}
    return {name: {} for name in _as_list(value)} if all(isinstance(name, str) for name in _as_list(value)) else value


_TARGET_NAME = {"enum": ["spirv", "ptx"]}
TargetList = Annotated[
    Targets, _shorthand(_as_targets, lambda _: {"anyOf": [_TARGET_NAME, {"type": "array", "items": _TARGET_NAME}]})
]


class Argument(_Section):
    """What is stated here is checked against the Slang signature."""

    type: Text | None = Field(
        default=None, description="tensor, rw_tensor, texture, sampler and so on, or a Slang type."
    )
    dtype: Text | None = Field(default=None, description="The Slang type of a tensor's elements.")
    ndim: int | None = Field(default=None, ge=0, le=8)
    shape: list[Formula] | None = Field(
        default=None, description="A name binds at launch; a number or formula must match."
    )
    storage: OneOrMore[Annotated[Text, _one_of([*STORAGES, "float", "int", "uint"])]] | None = Field(
        default=None, description="The narrow type that memory holds. A list gives variants."
    )
    format: OneOrMore[Annotated[Text, _one_of([*FORMATS])]] | None = Field(
        default=None, description="The format of a writable texture. A list gives variants."
    )
    sampler: Text | None = Field(default=None, description="The sampler that this texture is sampled with.")
    filter: Literal["nearest", "linear"] | None = None
    address: Literal["clamp", "repeat", "mirror"] | None = None


class Sizes(_Section):
    x: Formula | None = None
    y: Formula | None = None
    z: Formula | None = None


class Counts(Sizes):
    max: Formula | None = Field(
        default=None, description="With a rank-0 integer tensor for x: the most that it counts for."
    )


class Grid(Counts):
    like: Text | None = Field(default=None, description="An argument of rank 3 or less, whose last dimension is x.")


def _expand(key: str) -> GetPydanticSchema:
    return _shorthand(
        lambda value: {key: value} if isinstance(value, str) else value, lambda _: {"type": ["string", "integer"]}
    )


def _as_truth(value: Any) -> Any:
    word = str(value).lower() if isinstance(value, str | bool) else None
    return {"yes": "true", "on": "true", "no": "false", "off": "false"}.get(word, word) if word else value


class Kernel(_Section):
    source: Text = Field(description="The Slang file, relative to this one.")
    function: Annotated[str, StringConstraints(pattern=r"^[A-Za-z_]\w*((::|\.)[A-Za-z_]\w*)*$")] | None = None
    targets: TargetList | None = None
    template_args: dict[Identifier, OneOrMore[Text]] = Field(default={}, description="Lists multiply into variants.")
    args: dict[Text, Annotated[Argument, _expand("type")] | None] = {}
    grid: Annotated[Grid, _expand("like")] | None = Field(default=None, description="Run once per thread, exactly.")
    groups: Annotated[Counts, _expand("x")] | None = Field(default=None, description="Run whole workgroups.")
    map: Annotated[list[Identifier], _shorthand(_as_list, lambda schema: schema["items"])] | None = Field(
        default=None, description="The parameters that take tensors, whose elements the function runs over."
    )
    differentiable: Annotated[
        Literal["true", "false", "bwd", "jvp"],
        BeforeValidator(_as_truth),
        WithJsonSchema({"enum": [True, False, "bwd", "jvp"]}),
    ] = Field(default="false", description="Adds NAME_bwd and NAME_jvp, or just the one named.")
    unroll: int = Field(
        default=3000, ge=0, description="The most instructions that unrolling may add to a backward derivative."
    )
    workgroup: Annotated[Sizes, _expand("x")] | None = Field(default=None, description="Threads in a workgroup.")
    bounds: Literal["checked", "unchecked"] = Field(
        default="checked", description="With `unchecked`, an index outside its tensor may reach any memory."
    )


class Settings(_Section):
    name: Name = Field(description="The C++ namespace, Python module and CMake target.")
    targets: TargetList = Targets(spirv=SpirvOptions(), ptx=PtxOptions())
    include: OneOrMore[Text] = Field(default=[], description="Folders to import from, relative to this file.")
    defines: dict[Identifier, Text | None] = Field(default={}, description="Macros, passed on as written.")


class Spec(Settings):
    model_config = ConfigDict(json_schema_extra={"patternProperties": {r"^(x-|\.)": {"description": "Holds anchors."}}})

    kernels: dict[Name, Kernel] = Field(min_length=1)


def json_schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | Spec.model_json_schema()
