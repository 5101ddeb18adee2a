"""What `__pycache__` is to modules, this is to patterns and to the methods of dataclasses.

Python compiles those anew in every process, and the tests start a thousand. Their Python imports this: see python.py.
"""

import _imp
import _sre
import dataclasses
import marshal
import os
from contextlib import suppress
from re import _compiler
from types import SimpleNamespace

_FOLDER = os.path.dirname(__file__) + "/compiled"
_translate = _compiler.compile


def _cached(build, *arguments):
    path = f"{_FOLDER}/{_imp.source_hash(0, ascii(arguments).encode()).hex()}"
    with suppress(OSError), open(path, "rb", buffering=0) as file:
        return marshal.loads(file.read())
    value = build(*arguments)
    with suppress(OSError):  # a sandbox can only read
        with open(draft := f"{path}.{os.urandom(8).hex()}", "wb") as file:
            marshal.dump(value, file)
        os.rename(draft, path)
    return value


def _execute(source, *scopes):
    exec(_cached(compile, source, "<string>", "exec"), *scopes)


def _arguments(pattern, flags, code, *groups):
    return pattern, flags, list(map(int, code)), *groups


def _pattern(pattern, flags=0):
    is_plain = type(pattern) in (str, bytes)
    return _sre.compile(*(_cached(_translate, pattern, flags) if is_plain else _translate(pattern, flags)))


dataclasses.exec = _execute
_compiler._sre = SimpleNamespace(**vars(_sre) | {"compile": _arguments})  # so that it stops before its last step
_compiler.compile = _pattern
