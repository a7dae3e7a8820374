"""Gets each query's signature from Slang, or from the cache.

Queries are asked in batches, of the slices that they reach. A source with anything to report is then read whole,
so that what is reported does not depend on the batches or the cache. One that passed a limit is not, as that would
only take as long again.
"""

from dataclasses import dataclass, replace

from aotc.context import Context
from aotc.diagnostics import Diagnostic, Location, has_errors
from aotc.files import source_text
from aotc.inputs import Reads
from aotc.slang.crashes import derivatives_of_bound_methods
from aotc.slang.jobs import GENERATED_PATH, Fault, Query, Reflected, ReflectJob, Signature, Sources, Target
from aotc.slices import Slice, Unit, in_batches, sources_of
from aotc.workers import LimitPassed, WorkerCrash

_BATCH = 16, 64  # the fewest and most queries; between them, one batch for each worker
_OWN_IMPORT = "import aotc;"


@dataclass
class _Question:
    slice: Slice
    query: Query | None  # None only checks the slice
    key: bytes
    is_answered: bool = False
    signature: Signature | None = None
    limit: LimitPassed | None = None


class _Unreadable(Unit):
    """A source that passed a limit in the part that all its kernels share."""

    limit: LimitPassed


def survey(context: Context, sources: list[str]) -> dict[str, Unit]:
    """Finds the files that each source reads, and the places where Slang looked for them first."""
    options, inputs = context.options("spirv"), context.inputs
    alone = {source: Unit(source, {source: inputs.state(source)}, inputs, options) for source in sources}

    unreadable: dict[str, Unit] = {}

    def other_reads(unit: Unit) -> Reads:
        if unit.imports is not None and set(unit.imports) <= {_OWN_IMPORT}:
            return {}
        key = context.key("survey", options, repr(unit.family), unit.common_digest if unit.imports is None else "")
        others: Reads | None = context.recall(key)
        if others is None:
            try:
                _, reads = context.run(ReflectJob(options, sources_of([unit.slice("")]), ()))
            except LimitPassed as limit:
                unreadable[unit.source] = marked = _Unreadable(unit.source, unit.reads, inputs, options)
                marked.limit = limit
                return {}
            except WorkerCrash:
                return {}
            others = {name: state for name, state in reads.items() if name != unit.source}
            context.remember(key, others, others)
        return others

    families = {unit.family: unit for unit in alone.values()}
    found = dict(zip(families, context.workers.map(other_reads, list(families.values())), strict=True))
    return {
        source: Unit(source, found[unit.family] | unit.reads, inputs, options) if found[unit.family] else unit
        for source, unit in alone.items()
    } | unreadable


def reflect(context: Context, target: Target, asked: dict[Unit, list[Query]]) -> dict[Unit, Reflected]:
    options = context.options(target)
    options_key = context.key("signature", options)
    questions: dict[Unit, list[_Question]] = {}
    results: dict[Unit, Reflected] = {}
    for unit, queries in asked.items():
        if isinstance(unit, _Unreadable):
            results[unit] = _source_past_limit(unit.limit, len(queries))
        elif unit.is_sliced:
            slices = [unit.slice(_names(query)) for query in queries]
            pairs: list[tuple[Slice, Query | None]] = list(zip(slices, queries, strict=True))
            if target == "spirv" and ((rest := unit.rest(slices)).own or not queries):
                pairs.append((rest, None))
            questions[unit] = [
                _Question(each, query, options_key + context.key(unit.source, each.digest, query))
                for each, query in pairs
            ]
    missing = [each for own in questions.values() for each in own if not _recall(context, each)]

    def ask(batch: list[_Question]) -> None:
        if all(each.limit for each in batch):  # another variant of the function has passed it
            return
        slices = [each.slice for each in batch]
        job = ReflectJob(options, sources_of(slices), tuple(each.query for each in batch if each.query))
        try:
            reflected, reads = context.run_sliced(job, slices)
        except LimitPassed as limit:
            if len(batch) > 1:  # each is asked by itself, to find the one to blame
                for each in batch:
                    ask([each])
                return
            for each in questions[batch[0].slice.unit]:
                if _function(each.query) == _function(batch[0].query):
                    each.limit = limit
        except WorkerCrash:
            pass
        else:
            if reflected and not reflected.diagnostics:
                answers = iter(reflected.answers)
                for each in batch:
                    _accept(context, each, next(answers) if each.query else None, reads)
        context.progress.advance(len(batch))

    context.progress.begin("Reading", len(missing))
    size = min(max(-(-len(missing) // context.workers.count), _BATCH[0]), _BATCH[1])
    context.workers.map(ask, in_batches(missing, lambda each: each.slice, size))

    for unit, own in questions.items():
        if any(each.limit for each in own):
            results[unit] = _partly_past_limit(own)
        elif all(each.is_answered for each in own):
            results[unit] = Reflected([], [each.signature for each in own if each.signature])
    jobs = {
        unit: ReflectJob(options, Sources((unit.source,)), tuple(queries))
        for unit, queries in asked.items()
        if unit not in results
    }
    return results | dict(zip(jobs, context.workers.map(lambda job: _read_whole(context, job), list(jobs.values()))))


def _names(query: Query) -> str:
    return " ".join([query.function, *query.type_names, *(value for _, value in query.template_args)])


def _function(query: Query | None) -> str | None:
    return query.function if query else None


def _query_past_limit(limit: LimitPassed) -> list[Fault]:
    return [Fault(f"reading it {limit}")]


def _source_past_limit(limit: LimitPassed, queries: int) -> Reflected:
    if queries:
        return Reflected([], [[Fault(f"reading its source {limit}", ("source",))]] * queries)
    return Reflected([Diagnostic(Location(GENERATED_PATH), f"reading this file {limit}")], [])


def _partly_past_limit(questions: list[_Question]) -> Reflected:
    reflected = Reflected([], [])
    for each in questions:
        if each.query and each.limit:
            reflected.answers.append(_query_past_limit(each.limit))
        elif each.query:
            lost = [Fault("it was not built, as another part of its source passed a limit", ("source",))]
            reflected.answers.append(each.signature or lost)
        elif each.limit:
            message = f"reading the code that no kernel uses {each.limit}"
            reflected.diagnostics.append(Diagnostic(Location(GENERATED_PATH), message))
    return reflected


def _recall(context: Context, question: _Question) -> bool:
    if found := context.recall(question.key):
        signature, anchor = found
        question.is_answered = True
        question.signature = signature and replace(signature, location=question.slice.unit.locate(anchor))
    return question.is_answered


def _accept(context: Context, question: _Question, answer: Signature | list[Fault] | None, reads: Reads) -> None:
    if isinstance(answer, list):
        return
    question.is_answered, question.signature = True, answer
    anchor = answer and question.slice.anchor(answer.location)
    if anchor or not answer:
        context.remember(question.key, (answer, anchor), reads)


def _causes_of_crash(context: Context, job: ReflectJob) -> list[Diagnostic]:
    contents = {name: context.inputs.content(name) for name in context.units[job.sources.files[0]].reads}
    texts = {name: source_text(content) for name, content in contents.items() if content}
    return [cause for name, text in texts.items() for cause in derivatives_of_bound_methods(name, text or "")]


def _read_whole(context: Context, job: ReflectJob) -> Reflected:
    """After a crash or a limit the source is read with no query, and then each by itself, to find the one to blame."""
    try:
        reflected: Reflected = context.run_cached(job)[0]
        return reflected
    except WorkerCrash as crash:
        if isinstance(crash, LimitPassed) and len(set(map(_function, job.queries))) < 2:
            return _source_past_limit(crash, len(job.queries))
    try:
        source: Reflected = context.run_cached(replace(job, queries=()))[0]
    except LimitPassed as limit:
        return _source_past_limit(limit, len(job.queries))
    except WorkerCrash as crash:
        message = f"Slang crashed while reading this file ({crash})"
        source = Reflected(_causes_of_crash(context, job) or [Diagnostic(Location(GENERATED_PATH), message)], [])
    if has_errors(source.diagnostics):
        lost = [Fault("it was not built, as Slang crashed on its source", ("source",))]
        return Reflected(source.diagnostics, [lost for _ in job.queries])
    answers: list[Signature | list[Fault]] = []
    past_limit: dict[str, list[Fault]] = {}  # by function
    for query in job.queries:
        try:
            answers.append(past_limit.get(query.function) or context.run(replace(job, queries=(query,)))[0].answers[0])
        except LimitPassed as limit:
            answers.append(past_limit.setdefault(query.function, _query_past_limit(limit)))
        except WorkerCrash as crash:
            answers.append([Fault(f"Slang crashed while reading the signature of {query.function} ({crash})")])
    return Reflected(source.diagnostics, answers)
