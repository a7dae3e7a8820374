"""Which globals compiled code uses."""

from aotc.targets.spirv_module import Decoration, Module, Op


def used_uniforms(module: Module) -> set[str]:
    """The plain globals are members of one block. They are given without their namespaces, as reflection has them."""
    used: set[str] = set()
    for pointer_type, block, *_ in module.all(Op.Variable):
        if module.names.get(block) != "globalParams":
            continue
        members = module.member_names(module.types[pointer_type].operands[2])
        constants = {constant[1]: constant[2] for constant in module.all(Op.Constant)}
        used |= {members[constants[chain[3]]] for chain in module.all(Op.AccessChain) if chain[2] == block}
        if any(load[2] == block for load in module.all(Op.Load)):
            used |= set(members.values())
    return {name.rpartition(".")[2] for name in used}


def used_globals(module: Module) -> set[str]:
    """A resource is a variable that is named after the global that holds it."""
    resources = (module.names.get(operands[0], "") for operands in module.decorations(Decoration.Binding))
    return used_uniforms(module) | {name.partition(".")[0] for name in resources}
