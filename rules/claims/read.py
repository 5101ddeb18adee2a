"""A description's claims: passages, then `figures`, then `comparisons`, then each of the `kinds`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain, islice

from rules.claims import baselines, scope
from rules.claims.attribution import GpuAttribution
from rules.claims.claim import Claim, Kind, identified
from rules.claims.comparisons.multipliers import Surroundings
from rules.claims.figures.roles import Role, role
from rules.claims.figures.tokens import unit_in
from rules.claims.figures.vocabulary import ABOUT_SPEED, LOWER_IS_BETTER, Sense, topic_under
from rules.claims.kinds import accuracy, fixes, hints, intent, memory, speed_words, unread
from rules.claims.kinds.speed_listings import read_sides
from rules.claims.kinds.speed_sentences import read_speed
from rules.claims.reading import FoundClaim
from rules.description.assertions import is_about_other_work
from rules.description.parse import parse
from rules.description.passages import Context, Passage, Sentence, TextTable
from rules.errors import InputError
from rules.patterns import lazy

MAX_CHARACTERS = 65_536 + 1_024  # GitHub's limit on a body, and room for a title
MOST_CLAIMS = 500
"""Reading stops here, and the review says so."""
_MOST_UNREAD = 5
"""One is enough to withhold approval, and a block answers them all."""
_SAYS_ANYTHING = lazy(r"[^\W\d]|[%×>→]")
_SIDE = lazy(r"(?:\w++ )?(before|after)(?: (?:this|the) \w++)?(?: \([^()]*+\))?:?", re.I)
_TEST_PLAN = lazy(r"test plan", re.I)
_OF_A_GAIN = lazy(r"faster|speed|improv|optimi[sz]|perf", re.I)
_VARIABLE = lazy(r"\b[A-Z][A-Z\d]*+(?>(?:_[A-Z\d]++)+)\b")


def read(description: str) -> tuple[Claim, ...]:
    """The first line is the title. `kernelgate` blocks, where there are any, replace the prose."""
    if len(description) - description.count("\r\n") > MAX_CHARACTERS:
        raise InputError(f"the description has {len(description):,} characters; shorten it to GitHub's 65,536")
    if blocks := parse(description).blocks("kernelgate"):
        from rules.claims import block  # needs YAML and pydantic, which most reviews never load

        claims = block.read(blocks)
    else:
        claims = [reading.claim for reading in read_prose(description)]
    return tuple({claim.id: claim for claim in map(identified, claims)}.values())


def without_code(claims: Sequence[Claim], description: str) -> tuple[Claim, ...]:
    """Those that stand if the change alters no code. What docs and tests say of outputs is then not about it."""
    is_stated = bool(claims and parse(description).blocks("kernelgate"))

    def needs_code(claim: Claim) -> bool:
        is_of_no_change = claim.kind == "accuracy" or (claim.ratio == 1 and claim.against == "parent")
        return claim.kind in ("intent", "unread") or (is_of_no_change and not is_stated)

    return tuple(claim for claim in claims if not needs_code(claim))


@lru_cache(maxsize=4)
def read_prose(description: str) -> list[FoundClaim]:
    """Figures come first. Each later reader is less exact, and is asked only where those before it found too little."""
    parsed = parse(description)
    passages = [passage for passage in parsed.passages if not is_about_other_work(passage.context.heading)]
    sentences = [passage for passage in passages if isinstance(passage, Sentence)]
    title, prose = sentences[0].text if sentences else "", "\n".join(sentence.text for sentence in sentences)
    is_a_chore = intent.is_chore(title)
    setting = Surroundings(Sense.OTHER if is_a_chore else None, about_speed=bool(ABOUT_SPEED.search(prose)))
    readings = list(islice(_distinct(_read_passages(passages, setting)), MOST_CLAIMS))
    # Words with no figure add a claim only where no figure has made one.
    written = [sentence for sentence in sentences if not sentence.output]
    if not _claims_a_change(readings, "speed"):
        readings += islice(speed_words.read_faster(written), 1)
    if is_maintenance := intent.is_maintenance(title):  # the memory is that of its tests
        readings = [each for each in readings if each.claim.kind != "memory"]
    elif not _claims_a_change(readings, "memory"):
        readings += islice(memory.read_less(written), 1)
    if not is_a_chore:
        compared = [reading for reading in readings if reading.claim.kind in ("speed", "memory")]
        # A change to a benchmark pastes its output, and claims nothing by that.
        readings += islice(unread.read_unread(written if is_maintenance else passages, compared), _MOST_UNREAD)
        if not _claims_a_change(readings, "speed"):
            # "No performance regression" is no purpose, though a title may hold both.
            taken = {r.claim.text for r in readings if r.claim.kind == "speed"} - {title}
            taken |= {r.claim.text for r in readings if r.claim.kind == "unread"}
            readings += islice((each for each in intent.read_intent(written) if each.claim.text not in taken), 1)
    if not any(each.claim.kind in ("speed", "intent", "unread") for each in readings):  # any sign of speed will do
        figures = () if is_maintenance else unread.read_any_figure(passages, parsed)
        mentions = () if is_a_chore else intent.read_mentions(written)
        hinted = () if intent.names_tests_or_docs(title) else hints.read_hints(written)
        readings += islice(chain(figures, mentions, hinted), 1)
    readings += fixes.read_fixes(sentences)
    if not readings:
        return []
    attribution, variables = GpuAttribution(passages, readings), frozenset(_VARIABLE.findall(prose))
    readings.sort(key=lambda reading: reading.context.paragraph)
    if len({reading.of_pass for reading in readings} - {None}) > 1:
        readings = [_with_its_pass(reading) for reading in readings]
    return [_completed(reading, attribution, variables, title) for reading in readings]


def _claims_a_change(readings: Sequence[FoundClaim], kind: Kind) -> bool:
    return any(reading.claim.kind == kind and reading.claim.ratio != 1 for reading in readings)


def _with_its_pass(reading: FoundClaim) -> FoundClaim:
    """Where there are figures for both passes, one benchmark cannot stand for them all."""
    claim = reading.claim
    if not reading.of_pass or scope.pass_in(f"{claim.part} {claim.shape}"):
        return reading
    return replace(reading, claim=replace(claim, part=f"{claim.part or ''} {reading.of_pass}".strip()))


def _distinct(readings: Iterator[FoundClaim]) -> Iterator[FoundClaim]:
    seen = set()
    for reading in readings:
        if (content := (repr(reading.claim), reading.of_pass, reading.context.heading)) not in seen:
            seen.add(content)
            yield reading


def _read_passages(passages: Sequence[Passage], whole: Surroundings) -> Iterator[FoundClaim]:
    uncompared = []
    setting, context = whole, None
    seen: dict[tuple[str, str, str], bool] = {}  # a repeated sentence is read once
    for passage in passages:
        side = _before_or_after(passage)
        if side == "before" or (isinstance(passage, TextTable) and _only_shows_that_it_runs(passage, passages)):
            is_compared = False  # how things stood is no claim
        elif isinstance(passage, TextTable):
            from rules.claims.kinds.speed_tables import read_table  # slow to import

            found = list(islice(read_table(passage, whole.about_speed), MOST_CLAIMS))
            yield from found
            yield from accuracy.read_errors(passage)
            yield from memory.read_table(passage)
            is_compared = any(reading.claim.baseline for reading in found)
        elif not _SAYS_ANYTHING.search(passage.text):
            continue
        elif (said := (passage.text, passage.context.lead, passage.context.heading)) in seen:
            is_compared = seen[said]
        else:
            if passage.context != context:
                context, setting = passage.context, _surroundings(passage.context, whole)
            found, setting = read_speed(passage, setting)
            yield from found or speed_words.read_wins(passage)
            yield from speed_words.read_no_regression(passage, whole.about_speed)
            yield from accuracy.read_accuracy(passage)
            yield from () if whole.topic else memory.read_sentence(passage)
            is_compared = seen[said] = any(reading.is_data for reading in found)
        if side or not is_compared:
            uncompared.append(passage)
    yield from read_sides(uncompared)


def _only_shows_that_it_runs(table: TextTable, passages: Sequence[Passage]) -> bool:
    """A benchmark's output, pasted as the test plan of a change that says nothing of being faster."""
    if not _TEST_PLAN.match(table.context.lead) or {Role.OLD, Role.NEW} & set(map(role, table.header)):
        return False
    return not any(isinstance(p, Sentence) and not p.output and _OF_A_GAIN.search(p.text) for p in passages[:40])


def _before_or_after(passage: Passage) -> str | None:
    """Of a table or a log under "Before" or "After"."""
    is_listing = isinstance(passage, TextTable) or passage.output
    found = _SIDE.fullmatch(passage.context.lead or passage.context.heading) if is_listing else None
    return found[1].lower() if found else None


def _surroundings(context: Context, whole: Surroundings) -> Surroundings:
    time_ratios = bool(LOWER_IS_BETTER.search(context.lead))
    return Surroundings(whole.topic or topic_under(context), unit_in(context.lead), time_ratios, whole.about_speed)


def _completed(reading: FoundClaim, attribution: GpuAttribution, variables: frozenset[str], title: str) -> FoundClaim:
    claim = reading.claim
    if claim.kind == "unread":
        return reading
    knob = claim.knob and baselines.with_full_name(claim.knob, variables)
    part = claim.part or scope.component_in(reading.ending, title)
    return replace(reading, claim=replace(claim, hardware=attribution.of(reading), knob=knob, part=part))
