"""What a file's name says of its content."""

import posixpath
import re
from functools import lru_cache

from rules.patterns import lazy
from rules.source.tokens import Language

_C_SUFFIXES = "c cc cpp cxx c++ cu cuh hip h hh hpp hxx h++ inl inc ipp tpp tcc txx icc ixx cppm mm mu muh cl metal"
_LANGUAGES: dict[str, Language] = {".py": "python", **{f".{suffix}": "c" for suffix in _C_SUFFIXES.split()}}
_TEMPLATE = lazy(r"(?:\.(?:in|jinja2?|j2|tmpl|tpl|template|mako))+$", re.I)
_NO_SOURCE = lazy(
    r"\.(?:mdx?|rst|adoc|tex|html?|ipynb|patch|diff|log|json|csv|lock|expected|golden|snap|png|jpe?g|gif|svg|pdf)$",
    re.I,
)
_KERNEL_SIGN = lazy(
    rb"\b__(?:global|device)__\s+\w|\w\s*<<<[^<>]{1,300},[^<>]{1,300}>>>\s*\(|^[ \t]*@triton\.jit", re.M
)
_BUILD_FILE = lazy(
    r"CMakeLists\.txt|(?:GNU)?[Mm]akefile.*|BUILD|meson\.build|\.bazelrc|.*\.(?:cmake|mk|bazel|bzl|toml|cfg|sh)", re.S
)


@lru_cache(maxsize=4096)
def language_of(path: str) -> Language | None:
    plain = _TEMPLATE.sub("", path)
    language = _LANGUAGES.get(plain[plain.rfind(".") :].lower())
    return language if language == "c" or not is_template(path) else None  # a template is no valid Python


def is_template(path: str) -> bool:
    return bool(_TEMPLATE.search(path)) and not path.endswith(".in")


def may_hold_kernels(path: str) -> bool:
    """Whether a file in no known language could be source at all."""
    return not _NO_SOURCE.search(path)


def looks_like_kernels(content: bytes) -> bool:
    return bool(_KERNEL_SIGN.search(content))


def is_build_file(path: str) -> bool:
    """Whether it may hold compiler flags."""
    return bool(_BUILD_FILE.fullmatch(posixpath.basename(path)))
