"""Which side of a comparison a label stands for."""

import re
from enum import IntEnum
from functools import lru_cache

from rules.patterns import lazy


class Role(IntEnum):
    """Of two labels, the one that ranks higher is the change."""

    OLD = -5
    BASELINE = -4
    REFERENCE = -3
    """What everyone compares with."""
    LIBRARY = -2
    """A kernel library: another's, or perhaps this repository."""
    CURRENT = -1
    NONE = 0
    SWITCHED_ON = 1
    NEW = 2


# The first that matches decides: "the old Triton kernel" is ours, and "the Triton baseline" is not.
_WORDS = {
    Role.OLD: r"before|old(?:er)?|previous(?:ly)?|prev|prior|original|orig|main(?! ?(?:loop|kernel|path))|master|trunk"
    r"|upstream|parent|existing|incumbent|unpatched|unmodified|unoptimi[sz]ed|legacy|was$|pre(?!-?(?:tuned|fill))"
    r"|formerly|today|(?:without|w/o) (?:this|the) (?:pr|patch|change|commit|fix)",
    Role.NEW: r"after|new|now|ours?|this|pr|mr|patch(?:ed)?|optimi[sz]ed|opt|(?:auto)?tuned|candidate|proposed|post",
    Role.CURRENT: r"current(?:ly)?",
    Role.REFERENCE: r"(?:py)?torch|aten|eager|inductor|cu(?:blas(?:lt)?|dnn|sparse(?:lt)?|b|fft)|"
    r"(?:roc|hip|open)?blas(?:lt)?"
    r"|miopen|thrust|numpy|scipy|jax|xla|hf|huggingface|sdpa|mkl|onednn|nccl|mlx|ref|reference|external|vendor|oracle",
    Role.LIBRARY: r"cutlass|triton|ck|flash-?(?:attn|attention|infer|mla)\d?|fa\d|xformers|apex|trt-?llm|tensorrt|vllm"
    r"|sglang|llama\.cpp|deepgemm|marlin|liger|aiter|fla|quack|megatron|deepspeed",
    Role.BASELINE: r"baseline|base|default|stock|off|without|w/o|disabled|unfused|naive|control|fallback"
    r"|vanilla|generic",
    Role.SWITCHED_ON: r"head(?! ?_?(?:dim|size))|branch|fused|on$|^with|w/|enabled|fix(?:ed)?",
}
_PATTERNS = {role: lazy(rf"(?<![a-z])(?:{words})(?![a-z])", re.I) for role, words in _WORDS.items()}
_WITH_THE_CHANGE = lazy(r"(?:\bwith|\+) ?this (?:pr|patch|change|commit)\b", re.I)
_SWITCH_VALUE = lazy(r"(?<=[A-Z]{3})=[01]\b")
ANOTHER_IMPLEMENTATION = (Role.REFERENCE, Role.LIBRARY)


@lru_cache(maxsize=8192)
def role(label: str) -> Role:
    if _WITH_THE_CHANGE.search(label):
        return Role.NEW  # "main with this patch"
    label = _SWITCH_VALUE.sub(lambda value: " off" if value[0] == "=0" else " enabled", label.strip(" :()"))
    return next((found for found, pattern in _PATTERNS.items() if pattern.search(label)), Role.NONE)


@lru_cache(maxsize=4096)
def without_roles(label: str) -> str:
    """What two labels have in common when they are the two sides of one comparison."""
    for found, pattern in _PATTERNS.items():
        label = label if found in ANOTHER_IMPLEMENTATION else pattern.sub(" ", label)
    return " ".join(re.findall(r"[^\W_]++", label.lower()))
