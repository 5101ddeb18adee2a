"""GPU names, and whether one is what a person means. A doubtful name does not match: nobody is judged on another GPU.

`card` is the word in config.yml and in the JSON reports.
"""

import re
from dataclasses import dataclass

_FAMILIES = {
    "pascal": r"sm6\d",
    "volta": r"sm7[02]",
    "turing": r"sm75",
    "ampere": r"sm8[067]",
    "ada": r"sm89",
    "hopper": r"sm90",
    "blackwell": r"sm1[0-2]\d",
    "cdna": r"gfx9(08|0a|4\d|50)",
    "cdna2": r"gfx90a",
    "cdna3": r"gfx94\d",
    "cdna4": r"gfx950",
    "rdna": r"gfx1\d{3}",
    "rdna2": r"gfx103\d",
    "rdna3": r"gfx11\d\d",
    "rdna4": r"gfx120\d",
    **dict.fromkeys(("nvidia", "cuda"), r"sm\d+"),
    **dict.fromkeys(("amd", "rocm"), r"gfx\w+"),
    "gpu": r"(sm|gfx)\w+",
}
# For a GPU that is known only by its name. A runner that can be asked reports the architecture itself.
_ARCHITECTURES = {
    "sm_70": r"v100s?",
    "sm_75": r"t4|20[678]0",
    "sm_80": r"a100|a800|a30",
    "sm_86": r"a10g?|a16|a40|a[2456][05]00|30[5-9]0",
    "sm_89": r"l4|l20|l40s?|40[5-9]0|ada",
    "sm_90": r"h100|h800|g?h200|h20",
    "sm_100": r"b100|g?b200",
    "sm_103": r"g?b300",
    "sm_120": r"50[5-9]0|blackwell",
    "sm_121": r"gb10",
    "gfx908": r"mi100",
    "gfx90a": r"mi210|mi250x?",
    "gfx942": r"mi3(00[ax]|08x|25x)",
    "gfx950": r"mi35[05]x",
    "gfx1100": r"w?7900",
}
_RESPELLINGS = (
    (r"\((r|tm)\)|[®™]", " "),
    (r"\b(compute capability|compute|cc|sm)[ _-]?(\d+)\.?(\d)[af]?\b", r"sm\2\3"),
    (r"\b(gfx\w+)(:\w+[+-])+", r"\1"),
    (r"(?<![\w.])\d{1,2} ?[x×] ?(?=[a-z])|(?<!\w)[x×] ?\d\b", " "),  # 8xH100, H100 x8
    (r"[^a-z0-9]+", " "),
    (r"\b(dgx|hgx) (?=[abhv][1-8]00)", "sxm "),
    (r"\bdgx spark\b", "gb10"),
    (r"\bgrace hopper\b", "gh200"),
    (r"\b(gfx|mi|cdna|rdna) (?=\d)", r"\1"),
    (r"\b(rtx|gtx|rx)(?=a?\d)", r"\1 "),
    (r"(?<=\d)(?=(sxm|pcie|nvl|ti|super|xtx?|gre|d)\d?\b)", " "),
    (r"\bsxm\d\b", "sxm"),
    (r"\bpci e\b", "pcie"),
    (r"\b(\d+) ?(gib|gb|g)\b", r"\1gb"),
    (r"\b([abh][1-8]00|[345]090)s\b", r"\1"),  # H100s, but an L40S is a GPU of its own
    (r"\bmobile\b", "laptop"),
)
_FILLER = re.compile(
    r"an?|one|single|the|our|my|gpus|cards?|nodes?|device|tensor|core|class|series|generation|edition|architecture"
    r"|lovelace|geforce|tesla|quadro|radeon|instinct|rtx|gtx|rx|oam|graphics|accelerator|superchip|hbm\d?e?"
)
# A GPU with one of these in its name is a different product from the GPU without.
_VARIANTS = frozenset(("ti", "super", "laptop", "d", "xt", "xtx", "gre", "ada", "pro", "max"))
_HOPPERS = frozenset(("h100", "h200", "h800"))  # their PCIe and NVL forms have fewer SMs or less power


def _words(text: str) -> set[str]:
    text = text.lower()
    for pattern, replacement in _RESPELLINGS:
        text = re.sub(pattern, replacement, text)
    return {word for word in text.split() if not _FILLER.fullmatch(word)}


def _is_memory(word: str) -> bool:
    return bool(re.fullmatch(r"\d+gb", word))


@dataclass(frozen=True)
class Card:
    """A device that a runner reports: `NVIDIA H100 80GB HBM3` and `sm_90`, or a processor's name and `cpu`."""

    name: str
    arch: str

    @classmethod
    def named(cls, name: str) -> "Card":
        words = _words(name)
        known = (arch for arch, models in _ARCHITECTURES.items() if any(re.fullmatch(models, word) for word in words))
        return cls(name, next(known, "gpu"))

    @property
    def is_gpu(self) -> bool:
        return self.arch != "cpu"

    @property
    def is_generic(self) -> bool:
        """Its name, such as `AMD Radeon Graphics` or `gfx942`, names no model."""
        return self.is_gpu and not any(re.search(r"\d", word) and word != self.arch for word in _words(self.name))

    def corrected(self, stated: str | None) -> "Card":
        """With the name that a runner's settings state, unless its own is a known model's or the two cannot be one."""
        if (
            stated
            and self.is_gpu
            and self.named(self.name).arch == "gpu"
            and self.named(stated).arch in (self.arch, "gpu")
        ):
            return Card(stated, self.arch)
        return self

    def matches(self, written: str) -> bool:
        """Whether this is the GPU that a person means by "H100", "sm_90" or "Hopper"."""
        said, own = _words(written[:200]), _words(self.name)
        if not self.is_gpu:
            return bool(said) and said <= own | {"cpu", "cpus", "processor"} and not said <= {"amd", "nvidia"}
        arch = self.arch.replace("_", "")
        general = {arch, *(family for family, pattern in _FAMILIES.items() if re.fullmatch(pattern, arch))}
        if not any(map(_is_memory, own)):
            said = {word for word in said if not _is_memory(word)}  # a name gives the size where there are several
        if said <= general:
            return bool(said)
        variants = own & (_VARIANTS | {"pcie", "nvl"} if own & _HOPPERS else _VARIANTS)
        return variants <= said and said <= own | general | _implied(own)


def _implied(own: set[str]) -> set[str]:
    """What is true of a GPU and left out of its name."""
    implied = {"mi300"} if "mi300x" in own else set()
    if not own & {"pcie", "nvl"} and own & {*_HOPPERS, "b200", "b300"}:
        implied.add("sxm")
    return implied
