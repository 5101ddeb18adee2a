"""Breakpoints in this process's own machine code, with no debugger. Each notes its hit, and the code goes on."""

import ctypes
import os
import platform
import subprocess
import tempfile
from collections.abc import Iterable
from functools import cache

# In C, since the thread that is stopped may be one that could never get Python's lock.
_SOURCE = r"""
#define _GNU_SOURCE
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>
#ifdef __x86_64__
typedef uint8_t word;
#define TRAP 0xcc
#define PC(context) (context)->uc_mcontext.gregs[REG_RIP]
#define PAST 1
#else
typedef uint32_t word;
#define TRAP 0xd4200000
#define PC(context) (context)->uc_mcontext.pc
#define PAST 0
#endif
#define MOST 65536
static struct { word *at, code; volatile int hit; } points[MOST];
static volatile int count;
volatile int any_hit;

static void put(word *at, word code) {
  *(volatile word *)at = code;
  __builtin___clear_cache((char *)at, (char *)(at + 1));
}

static void trapped(int number, siginfo_t *info, void *context) {
  word *at = (word *)(PC((ucontext_t *)context) - PAST);
  for (int i = 0; i < count; i++)
    if (points[i].at == at) {
      put(at, points[i].code);
      points[i].hit = 1;
      any_hit = 1;
      PC((ucontext_t *)context) = (uintptr_t)at;
      return;
    }
  signal(number, SIG_DFL);
  raise(number);
}

int add(word *at) {
  for (int i = 0; i < count; i++)
    if (points[i].at == at) return i;
  uintptr_t page = sysconf(_SC_PAGESIZE);
  if (count == MOST || mprotect((void *)((uintptr_t)at & -page), page, PROT_READ | PROT_WRITE | PROT_EXEC)) return -1;
  if (*at == TRAP) return -1;
  struct sigaction action = {.sa_sigaction = trapped, .sa_flags = SA_SIGINFO | SA_RESTART};
  sigaction(SIGTRAP, &action, 0);
  points[count].at = at;
  points[count].code = *at;
  return count++;
}

void arm(int i) {
  points[i].hit = 0;
  put(points[i].at, TRAP);
}

void disarm(int i) {
  put(points[i].at, points[i].code);
  points[i].hit = 0;
}

int take(int *found) {
  int n = 0;
  any_hit = 0;
  for (int i = 0; i < count; i++)
    if (points[i].hit) found[n++] = i;
  return n;
}
"""
_MOST = 65536


@cache
def _library() -> ctypes.CDLL | None:
    """Where an extension could be built, so can this."""
    if platform.machine() not in ("x86_64", "aarch64"):
        return None
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "breakpoints.so")
        command = ["/bin/sh", "-c", '${CC:-cc} -shared -fPIC -x c - -o "$0"', path]
        return None if subprocess.run(command, input=_SOURCE.encode()).returncode else ctypes.PyDLL(path)


class Breakpoints:
    def __init__(self) -> None:
        self._addresses: dict[int, int] = {}
        self._found = (ctypes.c_int * _MOST)()

    def add(self, addresses: Iterable[int]) -> None:
        """Each must be the start of an instruction."""
        for address in addresses:
            if (library := _library()) and (number := library.add(ctypes.c_void_p(address))) >= 0:
                self._addresses[number] = address
                library.arm(number)

    def take(self) -> list[int]:
        """Those that were hit since the last time. They are set again."""
        if not (self._addresses and (library := _library()) and ctypes.c_int.in_dll(library, "any_hit").value):
            return []
        count = library.take(self._found)
        hit = [number for number in self._found[:count] if number in self._addresses]
        for number in hit:
            library.arm(number)
        return [self._addresses[number] for number in hit]

    def clear(self) -> None:
        """The code is as it was built again, and so fit to be timed."""
        while self._addresses and (library := _library()):
            library.disarm(self._addresses.popitem()[0])
