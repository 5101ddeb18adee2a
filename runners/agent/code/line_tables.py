"""Has the compilers write line tables, whatever flags a build gives them. That alters none of the instructions."""

import os
import shlex

_FOLDER = "compilers"
# nvcc may find its host compiler by a way of its own.
_FLAGS = {"NVCC_APPEND_FLAGS": "-lineinfo -Xcompiler -g", "HIPCC_COMPILE_FLAGS_APPEND": "-g1"}
_CHOSEN = ("CC", "CXX")
# Each takes its own folder off the path, where ccache would find it again. `strip` leaves a file as it is.
_WRITE = r"""
mkdir -p "$HOME/{folder}"
for name in cc c++ gcc g++ clang clang++ $(cc -dumpmachine 2>/dev/null | sed 's/.*/&-gcc &-g++/') strip "$CC" "$CXX"; do
  real=$(command -v "$name") && [ -f "$real" ] || continue
  last='exec "$real" "$@" -g1'
  if [ "$name" = strip ]; then last='case " $* " in *" -o"*) exec "$real" "$@";; esac'
  elif "$real" -gstatement-frontiers -E -x c /dev/null >/dev/null 2>&1; then last="$last -gstatement-frontiers"
  fi
  printf '#!/bin/sh\nreal="%s" PATH="%s"\n%s\n' "$real" "$PATH" "$last" > "$HOME/{folder}/${{name##*/}}"
  chmod +x "$HOME/{folder}/${{name##*/}}"
done
[ ! -f "$CC" ] || CC="$HOME/{folder}/${{CC##*/}}"
[ ! -f "$CXX" ] || CXX="$HOME/{folder}/${{CXX##*/}}"
export PATH="$HOME/{folder}:$PATH" {flags}
"""


def before_build() -> str:
    """Shell commands."""
    flags = (f'{name}="${name} "{shlex.quote(flag)}' for name, flag in _FLAGS.items())
    return _WRITE.format(folder=_FOLDER, flags=" ".join(flags))


def go_on() -> None:
    """In a process on a tree that was built so, since it may compile more as it runs."""
    if os.path.isdir(folder := os.path.expanduser(f"~/{_FOLDER}")):
        env = os.environ
        env["PATH"] = f"{folder}:{env.get('PATH', os.defpath)}"
        env.update({name: f"{env.get(name, '')} {flag}" for name, flag in _FLAGS.items()})
        env.update({n: f"{folder}/{os.path.basename(env[n])}" for n in _CHOSEN if os.path.isfile(env.get(n, ""))})
