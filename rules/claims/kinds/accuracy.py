"""Claims about outputs: identical, within a tolerance, or correct."""

import re
from collections.abc import Iterator

from rules.claims import scope
from rules.claims.baselines import Baseline, baseline_in
from rules.claims.claim import Asserts, Claim
from rules.claims.figures.roles import Role, role
from rules.claims.reading import Excerpt, FoundClaim
from rules.description.passages import Sentence, TextTable
from rules.patterns import lazy

_SAME = r"(?:identical|exact|equal|equivalent|match\w*+|the same|parity|accurate)(?:ly)?"
_IDENTICAL = lazy(
    rf"\b(?:(?P<sure>(?:bit|token)(?:-?wise|-level)?[- ](?:outputs? )?{_SAME}"
    rf"|(bit|token)[- ]for[- ]\2|(?:{_SAME}|verified) bit-?wise"
    r"|numeric(?:s|ally) (?:are |is )?(?:identical|exact))"
    rf"|byte(?:-?wise)?[- ]{_SAME}|byte[- ]for[- ]byte"
    r"|(?:identical|exactly the same) (?:\w++ )?(?:outputs?(?! format)|results|tokens|logits|completions?)"
    r"|(?<!test )(?:outputs?|results|tokens|logits) (?:are |is |remains? |stays? )?"
    r"(?:identical|exactly the same|match(?:es)? exactly|exactly match(?:es)?))\b",
    re.I,
)
_OUTPUTS = lazy(
    r"\b(?:outputs?|results?|logits|tokens?|tensors?|gradients?|grads?|values|decode|completions?|numeric\w*+|greedy"
    r"|verified|ref|reference|oracle|payloads?|indices|scales?|weights|activations?|logprobs|generations?)\b",
    re.I,
)
_CODE = lazy(
    r"\b(?:ptx|sass|ir|cubins?|binar(?:y|ies)|codegen|code|configs?|source|files?|assembly|asm|text|docs?|lists?"
    r"|sources|scripts?|headers?|copy|trees?|isa|generated|launch(?:es)?|dispatch|plans?|contract|sites?)\b",
    re.I,
)
_SMALL = r"(\d{1,3}(?:\.\d{1,12})?(?:e-?\d{1,2})?)(?![\w%]|\.\d|[-–\d]*+ ?ulp)"
_TOLERANCE = lazy(rf"\b((?:[ar]tol ?[=/] ?)?[ar]tol)(?: ?[=:≤<]=? ?| of | ){_SMALL}", re.I)
_ERROR = lazy(
    r"\b(?:(?:max(?:imum)?|mean|abs(?:olute)?|rel(?:ative)?|l2|rms)[-_ .|]{0,2}){1,3}"
    r"(?:err(?:or)?s?|diff(?:erence)?s?|deviation|delta)\b[^.;\d]{0,30}\d"
    r"|\d(?:e-\d++|\.\d++) (?:max |abs\w*+ |rel\w*+ ){1,2}(?:err|diff)|\bmax_(?:abs|rel)\w*+ ?[=:<] ?\d"
    r"|\b(?:match(?:es|ed)?|agrees?|differs?|equivalent|accurate|errors?)\b[^.;]{0,50}?\b"
    r"(?:within|to|by|below|under) [~<=≤ ]{0,3}(?:\d[\d.]*+e-\d|0\.0\d*+(?![\d%x])|\d++ ulps?)"
    r"|\b(?:diffs?|err(?:or)?s?|precision|relerr)\b[^.;]{0,40}?(?:\de-\d|\b0\.00\d++(?![%x]| ?[mu]?s\b))"
    r"|\b(?:abs|rel|rms|mean|max)[-_ ]?(?:err(?:or)?|diff)s? (?:is |are )?unchanged|\bmax ?\|[^|]{1,12}\| ?[=<≤] ?\d"
    r"|\bwithin (?:[\w-]++ ){0,3}tolerances?\b|\b(?:within|error of|at most|[<≤]=?) ?~?[\d.–-]++ ?(?:\w++ )?ulps?\b",
    re.I,
)
_METRIC = (
    r"cos(?:ine)?(?:[-_ ]?(?:sim|dist|diff)\w*+)?|[nr]?mse|mae|s?q?[sq]nr|psnr|rel[-_ ]?l2|kld"
    r"|(?:max|mean|avg)[-_ ]?(?:abs|rel|err|diff)\w*+|(?:abs|rel)[-_ .]{0,2}(?:err|diff)\w*+"
)
_SCORE = lazy(
    rf"(?<![a-z])(?:{_METRIC})(?![a-z(/])[^.;\d]{{0,16}}(?:\d\.\d|\de-|0\b|\d++ ?db)|(?<![a-z])err\d? ?= ?0\b"
    r"|(?:\brel|_diff|_err) ?[=:~<≈ ]{1,3}(?:\d[\d.]*+(?:-[\d.]++)?e-\d|0\.0)"
    r"|\b(?:gsm8k|mmlu|gpqa|hellaswag|perplexity|ppl)\b[^;]{0,60}?(?<![\w.-])\d++\.\d\d|^accuracy: 0\.\d"
    r"|\b(?:0|zero|no) (?:\w++ )?mismatch(?:es|ed)\b|\b100% (?:\w++ )?match"
    r"|(?:all_?close|torch\.equal|assert_close)\W{0,5}(?:true|pass|holds)",
    re.I,
)
"""A figure of merit, with its value."""
_ERROR_HEADING = lazy(rf"(?<![a-z])(?:{_METRIC}|max ?¦|gsm8k|mmlu|gpqa|perplexity|ppl)(?![a-z])", re.I)
_BOUND = lazy(
    rf"\b(?:(?P<relative>rel)|abs|diff|err|within)[^\d;]{{0,24}}?(?:[<≤]=?|within|below|under|(?<=within)) ?{_SMALL}",
    re.I,
)
_HOLDS = lazy(
    r"\b(?:match\w*+|agree\w*+|pass\w*+|within|correct\w*+|verified|compared|allclose|checked|validated|holds?)\b", re.I
)
_MOVES_A_BOUND = lazy(
    r"\b(?:loosen|relax|rais|bump|increas|tighten|widen|adjust|lower|chang|set|us|updat)(?:e|es|s|ed|ing)? "
    r"(?:\w++ ){0,3}(?:[ar]tol|tolerance)",
    re.I,
)
_FAILURE = lazy(
    r"(?<!0 )(?<!no )(?<!zero )\b(?:fail(?:s|ed|ing|ures?)?|mismatched|exceed\w*+"
    r"|collapsed|degraded|corrupted|allowed|violations)\b",
    re.I,
)
_TWO_OF_ITS_OWN = lazy(
    r"\b(?:between \S++(?: \S++){0,3} and \S++|eager (?:and|vs\.?) \w++|run[- ]to[- ]run"
    r"|across (?:\w++ )?(?:runs|ranks|batch sizes))",
    re.I,
)
"""Outputs that agree with each other, which says nothing of the code before."""
_CORRECT = lazy(
    r"\b(?P<all>\d{1,5})/(?P=all) (?:[\w-]++ ){0,2}(?:correct|accura|match|numeric|exact"
    r"|(?<!test )(?:cases|shapes|configs) (?:pass|ok|agree))"
    r"|\b(?:accuracy|correctness|numerics|parity)\b[^.;\d]{0,24}(?P<each>\d{1,5})/(?P=each)\b"
    r"|\b(?:correctness|accuracy|numerics|outputs?|results) (?:\w++ )?(?:verified|validated|checked|confirmed) "
    r"(?:vs|against)\b"
    r"|\b(?:outputs?|results|gradients?|logits|numerics|all) (?:\w++ ){0,2}(?:match(?:es|ed)?|agrees?(?: with)?) "
    r"(?:the |those of )?(?:[\w-]++ )?"
    r"(?:references?|ref|eager|(?:py)?torch|cpu|baseline|hf|cublas|cudnn)\b"
    r"|(?<!to )\bmatch(?:es|ed)? (?:the |an? )?(?:(?:fp|float)\d\d|(?:py)?torch|naive|cpu|eager|numpy) references?\b"
    r"(?! impl)|\bmatch(?:es|ed)? (?:[\w-]++ ){0,2}reference exactly"
    r"|\b(?:numerical|accuracy) parity (?:with|vs|against)\b"
    r"|\bnumerically (?:equivalent|matches|equal|verified|validated|correct)"
    r"|\b(?:accuracy|numerics|perplexity|ppl)(?:-neutral| (?:is |are |remains? |stays? )?"
    r"(?:unchanged|identical|the same|unaffected))"
    r"|\b(?:verified|validated) against (?:the |an? )?(?:[\w-]++ )?(?:reference|eager|(?:py)?torch)\b"
    r"|\b(?:no|zero) (?:accuracy|precision|numerical) (?:loss|drop|regression|change|difference)",
    re.I,
)


def read_accuracy(sentence: Sentence) -> Iterator[FoundClaim]:
    text = sentence.text
    for same in _IDENTICAL.finditer(text):
        if _is_of_outputs(sentence.clause(same), same) and sentence.asserts(same):
            yield _accuracy(sentence, "identical", text[same.start() :])
            return
    named = _TOLERANCE.finditer(text)
    bounds = {name.lower(): float(each[2]) for each in named for name in re.findall(r"\w++", each[1])}
    found = (
        _ERROR.search(text)
        or _SCORE.search(text)
        or _CORRECT.search(text)
        or (_HOLDS.search(text) if bounds and not sentence.output else None)
    )
    if found and sentence.asserts(found) and not _MOVES_A_BOUND.search(text) and not _FAILURE.search(text):
        if not bounds and text.count("e-") < 2 and (limit := _BOUND.search(text)):
            bounds = {"rtol" if limit["relative"] else "atol": float(limit[2])}
        yield _accuracy(sentence, "tolerance" if bounds else "correct", text, bounds.get("rtol"), bounds.get("atol"))


def read_errors(table: TextTable) -> Iterator[FoundClaim]:
    """A table with a column of errors or scores says that the outputs are right."""
    for at, heading in enumerate(table.header):
        # Under "score", the rows name the metric.
        names = map(" ".join, table.rows) if heading.lower() in ("score", "value") else [heading]
        is_of_errors = any(map(_ERROR_HEADING.search, names))
        if is_of_errors and any(row[at][:1].isdigit() for row in table.rows):
            text = f"{heading}: {', '.join(row[at] for row in table.rows[:4])}"
            yield _accuracy(Sentence(text, table.context), "correct", "")
            return


def _is_of_outputs(clause: str, found: re.Match[str]) -> bool:
    """Generated code and configs can be identical too."""
    before, _, after = clause.partition(found[0])
    subject = before[-80:] + found[0] + after[:12]
    code = max((each.end() for each in _CODE.finditer(subject)), default=0)
    if code and not _OUTPUTS.search(subject, code if code < len(subject) - 12 else 0):
        return False
    return bool(found["sure"] or (found.start() == 0 and not _CODE.search(clause)) or _OUTPUTS.search(clause))


def _accuracy(
    sentence: Sentence, asserts: Asserts, phrase: str, rtol: float | None = None, atol: float | None = None
) -> FoundClaim:
    baseline = baseline_in(sentence.text)
    if not (baseline and baseline.knob and baseline.knob.name in phrase):
        baseline = baseline_in(phrase, of_outputs=True) or Baseline()
    if not baseline.written and (own := _TWO_OF_ITS_OWN.search(sentence.text)) and role(own[0]) > Role.BASELINE:
        baseline = Baseline("other", own[0])
    claim = Claim(
        "",
        "accuracy",
        sentence.text,
        None,
        Excerpt.of(sentence).gpus(),
        baseline.written,
        against=baseline.against,
        knob=baseline.knob,
        dtype=scope.dtype_in(re.split(r"[;(]", sentence.text)[0]),
        asserts=asserts,
        rtol=rtol,
        atol=atol,
    )
    return FoundClaim(claim, sentence.context)
