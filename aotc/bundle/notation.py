"""How `aotc inspect` and `aotc diff` write a bundle's types."""

from aotc import manifest

_ACCESS = {"read": "", "write": "W", "read_write": "RW", "atomic": "Atomic"}
_FAMILIES = {"tensor": "Tensor", "texture_tensor": "TextureTensor", "texture": "Texture", "buffer": "Buffer"}


def dims_text(dims: tuple[int, ...]) -> str:
    return "".join(f"[{size}]" for size in dims)


def field_text(field: manifest.Field) -> str:
    return f"{field.dtype}{dims_text(field.dims)}"


def element_text(each: manifest.Parameter | manifest.Argument) -> str:
    """As in RWTensor<float32[3], 2>. Elements are named as the host holds them."""
    element = each.dtype + dims_text(each.inner)
    if each.kind == "groups":
        return "Groups"
    if each.kind not in _FAMILIES:
        return element
    family = _ACCESS[each.access] + _FAMILIES[each.kind]
    if each.kind == "buffer":
        return f"{family}<{element if each.rank else 'bytes'}>"
    rank = "mapped" if each.ranks == "mapped" else "any" if each.rank < 0 else each.rank
    return f"{family}<{element}, {rank}>"


def parameter_text(parameter: manifest.Parameter) -> str:
    text = element_text(parameter)
    if parameter.gradient:
        text = f"({text}, gradient {element_text(parameter.gradient)})"
    return text + dims_text(parameter.array) + " (result)" * parameter.is_result


def signature_text(name: str, variant: manifest.Variant) -> str:
    return f"{name}({', '.join(f'{each.name}: {parameter_text(each)}' for each in variant.parameters)})"


def rule_text(variant: manifest.Variant, rule: manifest.ShapeRule) -> str:
    """A name in the formula is followed by the dimension that binds it."""
    names = [each.name for each in variant.arguments]
    sources = dict.fromkeys(
        f"{names[term.argument]}.shape[{term.value}]" for term in rule.size.terms if term.op == "dimension"
    )
    size = rule.size.text
    if sources:
        size = next(iter(sources)) if len(rule.size.terms) == 1 else f"{size} (from {', '.join(sources)})"
    return f"{names[rule.argument]}.shape[{rule.dimension}] = {size}"


def launch_text(variant: manifest.Variant) -> str:
    sizes = " x ".join(
        size.text if len(size.terms) == 1 or len(variant.sizes) == 1 else f"({size.text})" for size in variant.sizes
    )
    kind = {"grid": f"a grid of {sizes}", "groups": f"{sizes} groups", "map": "a map"}[variant.launch]
    kind += ", counted on the device" * any(term.op == "count" for size in variant.sizes for term in size.terms)
    return f"{kind}, with a workgroup of {' x '.join(map(str, variant.workgroup))}"


def sampler_text(sampler: manifest.Sampler | None) -> str:
    return f"{sampler.filter}, {sampler.address}" if sampler else "none"
