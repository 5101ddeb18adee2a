"""The functions of a file, however it was saved."""

from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from functools import lru_cache

from rules.source.jinja import without_placeholders
from rules.source.languages import is_template, language_of
from rules.source.program import Function, Unreadable

MOST_BYTES = 4 * 2**20


def normalised(content: bytes) -> bytes:
    return content.removeprefix(BOM_UTF8).replace(b"\r\n", b"\n").replace(b"\r", b"\n").replace(b"\0", b" ")


@lru_cache(maxsize=32)  # in a stack, one pull request's new version is the next one's old
def functions_of(path: str, content: bytes) -> list[Function]:
    """Raises Unreadable. Callers share the result, and must not change it."""
    if content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        raise Unreadable("it is saved as UTF-16")
    if content.startswith(b"version https://git-lfs"):
        raise Unreadable("it is stored in Git LFS")
    if content.count(b"\0") > len(content) / 4:
        raise Unreadable("it is not text")
    # Most changes are in one language, and need not wait for the other's parser to load.
    if language_of(path) == "python":
        from rules.source.python import outline
    else:
        from rules.source.c_outline import outline
    text = normalised(content)
    return outline(path, without_placeholders(text) if is_template(path) else text)
