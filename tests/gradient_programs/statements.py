"""Makes random statements, and the functions that they call."""

from contextlib import contextmanager

from .expressions import Expressions, Variable, holds
from .tree import (
    ANY_FLOAT,
    ANY_SHAPE,
    ANY_VECTOR,
    ARRAYS,
    GENERICS,
    INTERFACE,
    INTERFACE_METHOD,
    MOST_COUNT,
    NO_DIFF_FIELD,
    SHAPES,
    STRUCTS,
    Function,
    Loop,
    Parameter,
    block,
    integer,
    node,
)

_MOST_HELPERS = 2
_MOST_NESTED_LOOPS = 2
_MOST_NESTED = 3
_EMPTY = node("empty")


def _root(place):
    return place.label if place.kind == "variable" else _root(place.children[0])


def _assign(place, value, symbol=""):
    if place.label == NO_DIFF_FIELD:  # Slang asks for this
        value = node("detach", value.type, None, value)
    return node("assign", "", symbol, place, value)


class Body(Expressions):
    """Of one function. The helpers that it makes are added to `choices.functions`."""

    def __init__(self, choices, name, result, parameters, size):
        super().__init__(choices)
        self._signature, self._size = (name, result, tuple(parameters)), size
        self._result, self._parameters = result, parameters
        self._statements, self._depth = [], 0
        self._enclosing = []  # the loops' names, and None for a switch
        self._can_continue = False
        for each in parameters:
            if each.qualifier != "out":
                self.scope.append(self._variable_of(each))

    def _variable_of(self, parameter):
        if parameter.type == "int" and not parameter.is_tensor:
            return Variable(parameter.name, "int", False, below=99 if parameter.name == "tid" else MOST_COUNT + 1)
        is_fixed = parameter.name == "this" or parameter.qualifier == "no_diff" or parameter.type == INTERFACE
        is_writable = parameter.is_written or (not is_fixed and self.choices.allows("reassigned_parameter"))
        return Variable(parameter.name, parameter.type, is_writable, parameter.qualifier * parameter.is_tensor)

    def function(self):
        for each in [each for each in self.scope if each.type in (ANY_SHAPE, INTERFACE)]:
            self._introduce("float", self._weigh(each))
        for each in self._parameters:
            if each.qualifier == "out":
                variable = Variable(each.name, each.type)
                self._emit(_assign(variable.node, self.expression(each.type, 1)))
                self.scope.append(variable)
        if any(each.name == "counts" for each in self._parameters):
            self._read_counts()
        if self._size > 1:
            self.declare(self.choices.type())
        while self._size > 0:
            self._statement()
        self._finish()
        return Function(*self._signature, block(*self._statements))

    def _read_counts(self):
        counts, thread = (next(each for each in self.scope if each.name == name) for name in ("counts", "tid"))
        self._emit(node("declare", "", ("int", "n"), node("index", "int", None, counts.node, thread.node)))
        self.scope.append(Variable("n", "int", False, below=MOST_COUNT + 1))

    def _emit(self, statement):
        self._statements.append(statement)

    def _summary(self, type):
        """A value that depends on the variables that were written, since a fault in dead code does not show."""
        written = {_root(each.children[0]) for each in block(*self._statements).walk() if each.kind == "assign"}
        value = self.expression(type, 1)
        found = [each for each in self.scope if each.name in written or each.name.startswith(("v", "i"))]
        for each in [each for each in found if not each.tensor][-4:]:
            if type not in SHAPES and each.type != type:
                continue
            if holds(each.type, type):
                term = self.part(each.node, type, False)
            elif each.type == "int":
                term = node("convert", type, None, node("convert", "float", None, each.node))
                value = node("binary", type, "*", value, node("builtin", type, "cos", term))
                continue
            elif holds(each.type, "float"):
                term = node("convert", type, None, self.part(each.node, "float", False))
            else:
                continue
            value = node("binary", type, self.random.choice("++*"), value, term)
        return value

    def _finish(self):
        for each in self.scope:
            if each.tensor.endswith("WDiffTensor"):
                self._emit(_assign(self.whole(each), self._summary(each.type)))
        for each in self._parameters:
            if each.is_written and not each.is_tensor and (type := "float" if each.type not in SHAPES else each.type):
                whole = node("variable", each.type, each.name)
                if holds(each.type, type):
                    self._emit(_assign(self.part(whole, type, True), self._summary(type), self.random.choice("+*")))
        if self._result in STRUCTS or self._result in ARRAYS:
            self._emit(node("return", "", None, self.expression(self._result, 1)))
        elif self._result != "void":
            self._emit(node("return", "", None, self._summary(self._result)))

    @contextmanager
    def _nested(self):
        """Gives the list that statements go to meanwhile."""
        outer, known = self._statements, len(self.scope)
        self._statements, self._depth = [], self._depth + 1
        yield self._statements
        self._statements, self._depth = outer, self._depth - 1
        del self.scope[known:]

    def _block(self, least=1, most=2, jump=0.0):
        with self._nested() as statements:
            for _ in range(self.random.randint(least, most)):
                self._statement()
            if self.random.random() < jump:
                self._jump()
        return block(*statements)

    def _statement(self):
        self._size -= 1
        can_nest = self._size >= 0 and self._depth < _MOST_NESTED
        loops = sum(map(bool, self._enclosing))
        kind = self.choices.pick(
            assignment=6,
            declaration=1.5,
            integer_assignment=0.6,
            late_initialisation=0.6 * can_nest,
            branch=2.5 * can_nest,
            early_exit=(2.5 if loops else 0.6) * (self._depth <= _MOST_NESTED),
            switch=0.9 * can_nest,
            loop=4.5 * (can_nest and loops < _MOST_NESTED_LOOPS and self.choices.has_loops),
            writing_call=1.5,
            store=4 * any(each.tensor.endswith("WDiffTensor") for each in self.scope),
        )
        getattr(self, f"_{kind}")()

    def _introduce(self, type, *value, prefix="v"):
        variable = Variable(self.choices.name(prefix), type)
        self._emit(node("declare", "", (type, variable.name), *value))
        self.scope.append(variable)
        return variable

    def declare(self, type):
        if type in ARRAYS or (type in STRUCTS and self.random.random() < 0.7):
            is_copy = self.random.random() < 0.5
            return self._introduce(type, (is_copy and self.place(type)) or self.construct(type, 0, "list"))
        return self._introduce(type, self.construct(type, 0) if type in STRUCTS else self.operand(type, 1))

    def _some_type(self):
        generic = [each.type for each in self._parameters if each.type in (ANY_FLOAT, ANY_VECTOR)]
        return generic[0] if generic and self.random.random() < 0.7 else self.choices.type()

    def _declaration(self):
        self.declare(self._some_type())

    def _late_initialisation(self):
        type = self.choices.type()
        variable = Variable(self.choices.name("v"), type)
        self._emit(node("declare", "", (type, variable.name)))
        if type in STRUCTS:
            for name, field in STRUCTS[type].items():
                self._emit(_assign(node("member", field, name, variable.node), self.expression(field, 1)))
        elif type in ARRAYS and self.choices.has_loops:
            (element, size), counter = ARRAYS[type], Variable(self.choices.name("i"), "int", False)
            with self._nested() as statements:
                counter.below = size
                self.scope.append(counter)
                place = node("index", element, None, variable.node, counter.node)
                self._emit(_assign(place, self.expression(element, 1)))
            start = node("declare", "", ("int", counter.name), integer(0))
            condition = node("compare", "bool", "<", counter.node, integer(size))
            loop = Loop("for", self.random.choice([size, None]), self.choices.name("loop"))
            self._emit(node("loop", "", loop, start, condition, self._step(counter, 1), block(*statements)))
        else:
            sides = [block(_assign(variable.node, self.expression(type, 1))) for _ in range(2)]
            self._emit(node("if", "", None, self.condition(), *sides))
        self.scope.append(variable)

    def _update(self, place, can_read=True):
        is_number = place.type in SHAPES or place.type in (ANY_FLOAT, ANY_VECTOR)
        symbol = self.random.choice(["", "", "", "+", "+", "-", "*", "*", "/"]) if is_number and can_read else ""
        value = self.operand(place.type, self.random.choice([1, 1, 2]))
        if is_number and can_read and not symbol and self.random.random() < 0.5:
            value = node("binary", place.type, self.random.choice("+*"), value, place)
        self._emit(_assign(place, self.divisor(value) if symbol == "/" else value, symbol))

    def _assignment(self):
        if place := self.place(self._some_type(), True) or self.place("float", True):
            self._update(place)
        else:
            self._declaration()

    def _integer_assignment(self):
        if place := self.place("int", True):
            self._emit(_assign(place, self.integer(), self.random.choice(["", "+"])))
        else:
            self._introduce("int", self.integer(), prefix="i")

    def _store(self):
        tensor = self.random.choice([each for each in self.scope if each.tensor.endswith("WDiffTensor")])
        can_read = tensor.tensor == "RWDiffTensor"
        if not can_read and not self.choices.allows("overwritten_store"):
            return self._assignment()
        place = self.whole(tensor)
        if can_read and tensor.type != "float" and self.choices.chance("component_store", 0.2):
            place = self.part(place, "float", True)
        self._update(place, can_read)

    def _branch(self):
        condition, then = self.condition(), self._block(jump=0.2)
        otherwise = self._block(jump=0.1) if self.random.random() < 0.5 else block()
        self._emit(node("if", "", None, condition, then, otherwise))

    def _early_exit(self):
        self._emit(node("if", "", None, self.condition(), self._block(0, 1, jump=1), block()))

    def _jump(self):
        loops = [each for each in self._enclosing if each]
        kind = self.choices.pick(
            stay=0.01,
            early_return=1 * (not loops),
            return_in_loop=1 * bool(loops),
            plain_break=2 * bool(self._enclosing),
            labelled_break=1.5 * (bool(loops) and len(self._enclosing) > 1),
            next_turn=2 * self._can_continue,
        )
        match kind:
            case "early_return" | "return_in_loop":
                self._emit(
                    node("return", "", None, *[self.expression(self._result, 1)] if self._result != "void" else [])
                )
            case "plain_break":
                self._emit(node("break"))
            case "labelled_break":
                self._emit(node("break", "", loops[0]))
            case "next_turn":
                self._emit(node("continue"))

    def _switch(self):
        selector, cases = self.integer(), []
        labels = self.random.sample(range(MOST_COUNT + 1), self.random.randint(1, 3))
        if self.random.random() < 0.7:
            labels.insert(self.random.choice([len(labels), self.random.randint(0, len(labels))]), None)
        self._enclosing.append(None)
        for at, label in enumerate(labels, 1):
            falls = at < len(labels) and self.choices.chance("fall_through", 0.25)
            body = self._block(0 if falls else 1, 1, jump=0.15)
            if not falls and body.children[-1].kind not in ("return", "break", "continue"):
                body = block(*body.children, node("break"))
            cases.append(node("case", "", label, body))
        self._enclosing.pop()
        self._emit(node("switch", "", None, selector, *cases))

    def _step(self, counter, step):
        if abs(step) == 1 and self.random.random() < 0.8:
            kind = self.random.choice(["before", "after"])
            return node("evaluate", "", None, node(kind, "int", "++" if step > 0 else "--", counter.node))
        return _assign(counter.node, node("constant", counter.type, abs(step)), "+" if step > 0 else "-")

    def _range(self, keyword):
        """A counter's start, its step, the symbol and value of its limit, and the most turns that those give."""
        is_free = keyword != "for" or self.choices.allows("for_start")
        if self.choices.chance("float_counter", 0.08):
            start = node("builtin", "float", "sin", self.expression("float", 0)) if is_free else self.constant()
            return start, 0.75, "<", node("constant", "float", 1.2), 3
        step = 2 if self.choices.chance("long_step", 0.2) else 1
        low, high = integer(self.random.choice([0, 0, 0, 1])), integer(self.random.randint(1, MOST_COUNT))
        if self.choices.chance("run_time_count", 0.6):
            high = self.count()
        if is_free and self.choices.chance("run_time_start", 0.2):
            low = self.count()
        is_closed = self.random.random() < 0.2
        least, most = (each.label if each.kind == "constant" else end for each, end in ((low, 0), (high, MOST_COUNT)))
        turns = max(len(range(least, most + is_closed, step)), 1)
        if is_free and self.choices.chance("counting_down", 0.25):
            return high, -step, ">" + "=" * is_closed, low, turns
        return low, step, "<" + "=" * is_closed, high, turns

    def _loop(self):
        keyword = self.choices.pick(for_loop=5, while_loop=2.5, do_loop=1.5).removesuffix("_loop")
        first, step, symbol, limit, turns = self._range(keyword)
        counter = Variable(self.choices.name("i"), first.type, False)
        is_fixed = first.kind == limit.kind == "constant"
        is_unrolled = is_fixed and self.choices.chance("force_unroll", 0.4)
        start, advance = node("declare", "", (counter.type, counter.name), first), self._step(counter, step)
        condition = node("compare", "bool", symbol, counter.node, limit)
        where = "header" if keyword == "for" else self.random.choice(["top", "bottom", "condition"])
        if where == "condition" and advance.kind == "evaluate":
            kind = "before" if keyword == "do" else "after"
            condition = node(
                "compare", "bool", symbol, node(kind, "int", advance.children[0].label, counter.node), limit
            )
        elif where == "condition":
            where = "top"
        if not is_unrolled and self.choices.chance("compound_loop_condition", 0.12):
            condition = node("logic", "bool", "&&", condition, self.condition(0))
        elif where == "header" and counter.type == "int":
            counter.below = (first if step < 0 else limit).label + 1 if is_fixed else MOST_COUNT + 1
            counter.below -= symbol == "<"
        outlives = keyword != "for" or self.choices.chance("counter_after_loop", 0.2)
        if outlives:
            self._emit(start)
        bound = None if is_unrolled else turns + self.random.choice([0, 0, 0, 2])
        loop = Loop(keyword, bound, self.choices.name("loop"))
        body = self._loop_body(loop, counter, step, where, advance)
        if not is_unrolled and keyword != "do" and self.choices.chance("endless_loop", 0.1):
            leave = node("if", "", None, node("not", "bool", None, condition), block(node("break")), block())
            condition, body = node("constant", "bool", True), [leave, *body]
        header = _EMPTY if outlives else start, condition, advance if where == "header" else _EMPTY
        self._emit(node("loop", "", loop, *header, block(*body)))
        if outlives and self.choices.allows("counter_after_loop"):
            self.scope.append(Variable(counter.name, counter.type, False))

    def _loop_body(self, loop, counter, step, where, advance):
        # A `continue` would skip a step at the bottom.
        could_continue, self._can_continue = self._can_continue, where != "bottom"
        self._enclosing.append(loop.name)
        self.scope.append(counter)
        skips = loop.bound is not None and self.choices.chance("changed_counter", 0.12)
        if skips:
            counter.below = None
        body = list(self._block(1, 2, jump=0.03).children)
        if skips:
            with self._nested() as statements:
                self._emit(node("if", "", None, self.condition(0), block(self._step(counter, step)), block()))
            at = self.random.randrange(len(body))
            body[at:at] = statements
        self.scope.pop()
        self._enclosing.pop()
        self._can_continue = could_continue
        return [advance] * (where == "top") + body + [advance] * (where == "bottom")

    def _writing_call(self):
        """It stands where the order of evaluation is defined."""
        result = self.random.choice(["void", "float", self.choices.type()])
        if not (call := self.call(result, writes=True)):
            self._assignment()
        elif result == "void":
            self._emit(node("evaluate", "", None, call))
        elif result == "float" and self.choices.chance("call_in_condition", 0.4):
            test = node("compare", "bool", ">", call, node("constant", "float", 0.1))
            condition = node("logic", "bool", self.random.choice(["&&", "||"]), self.condition(0), test)
            self._emit(node("if", "", None, condition, self._block(1, 1), block()))
        elif self.choices.chance("call_in_conditional", 0.2):
            self._introduce(result, node("choose", result, None, self.condition(0), call, self.expression(result, 0)))
        else:
            self._introduce(result, call)

    def call(self, result, writes=False):
        """None if the program has no room for the helper that it needs."""
        shapes = [each for each in self.scope if each.type in (ANY_SHAPE, INTERFACE)]
        if shapes and result == "float" and not writes:
            return self._weigh(shapes[0])
        suitable = [
            each
            for each in self.choices.functions
            if each.result == result and writes == any(parameter.is_written for parameter in each.parameters)
            if not any(parameter.type in GENERICS or parameter.is_tensor for parameter in each.parameters)
        ]
        if suitable and self.random.random() < 0.7:
            return self._call_of(self.random.choice(suitable), result, {})
        if self.choices.helpers >= _MOST_HELPERS:
            return None
        self.choices.helpers += 1
        function, bound = self._new_helper(result, writes)
        return self._call_of(function, result, bound)

    def _weigh(self, shape):
        return node("method", "float", INTERFACE_METHOD, shape.node, self.expression("float", 0))

    def _define(self, name, result, parameters):
        body = Body(self.choices, name, result, parameters, self.random.randint(0, 2))
        self.choices.functions.append(body.function())
        return self.choices.functions[-1]

    def _new_helper(self, result, writes):
        """Gives the function, and the types that this call binds its generic ones to."""
        tensors = [each for each in self.scope if each.tensor == "DiffTensor"]
        kind = self.choices.pick(
            plain_function=4,
            method=2.5,
            generic_float=1 * (result == "float"),
            generic_vector=2 * (result in GENERICS[ANY_VECTOR][1]),
            generic_struct=1 * (result in SHAPES and not self.choices.has_interface),
            interface_parameter=0.5 * (result in SHAPES and not self.choices.has_interface),
            tensor_parameter=2 * bool(tensors),
        )
        written = self.random.choice(["inout", "inout", "out"]) * writes
        first, bound = Parameter("p", self.choices.type(), written), {}
        second = Parameter("q", self.choices.type(), "no_diff" * self.choices.chance("no_diff_parameter", 0.1))
        if writes and not second.qualifier and self.random.random() < 0.25:
            second = Parameter("q", second.type, "inout")
        match kind:
            case "method":
                first = Parameter("this", self.random.choice(["Inner", "Inner", "Outer"]), "inout" * writes)
            case "generic_float" | "generic_vector":
                generic = ANY_FLOAT if kind == "generic_float" else ANY_VECTOR
                first, second = Parameter("p", generic), Parameter("q", generic, written)
                result, bound = generic, {generic: result}
            case "generic_struct" | "interface_parameter":
                generic, struct = ANY_SHAPE if kind == "generic_struct" else INTERFACE, self.random.choice([*STRUCTS])
                self.choices.has_interface = True
                self._define(INTERFACE_METHOD, "float", [Parameter("this", struct), Parameter("x", "float")])
                first, second, bound = Parameter("p", generic), Parameter("q", "float", written), {generic: struct}
            case "tensor_parameter":
                second = Parameter(tensors[0].name, tensors[0].type, "DiffTensor")
        return self._define(self.choices.name("helper"), result, [first, second, Parameter("n", "int")]), bound

    def _call_of(self, function, result, bound):
        arguments, written = [], set()
        for each in function.parameters:
            type = bound.get(each.type, each.type)
            if each.is_tensor:
                arguments.append(node("variable", each.qualifier, each.name))
            elif each.is_written:
                place = self.place(type, True, written)
                arguments.append(place if place and place.label != NO_DIFF_FIELD else self.declare(type).node)
                written.add(_root(arguments[-1]))
            else:
                arguments.append(self.count() if type == "int" else self.expression(type, 0))
        return node("method" if function.owner else "call", result, function.name, *arguments)
