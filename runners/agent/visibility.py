"""What of the runner a job may see: listed folders and listed variables, and nothing else."""

import os
import shutil
import site
import sys
from collections.abc import Iterable, Iterator, Mapping
from glob import glob
from pathlib import Path

from runners.agent.settings import AgentSettings

_TOOLKIT_VARIABLES = ("CUDA_HOME", "CUDA_PATH", "ROCM_PATH", "ROCM_HOME", "HIP_PATH")
_SEARCH_VARIABLES = ("LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH")
INHERITED = (
    *("PATH", *_TOOLKIT_VARIABLES, *_SEARCH_VARIABLES),
    *("CC", "CXX", "CUDACXX", "CUDAHOSTCXX", "CUDAARCHS", "TORCH_CUDA_ARCH_LIST", "PYTORCH_ROCM_ARCH", "MAX_JOBS"),
    *("TRITON_PTXAS_PATH", "TRITON_LIBCUDA_PATH", "HSA_OVERRIDE_GFX_VERSION", "OMP_NUM_THREADS"),
)
COMPILERS = ("nvcc", "hipcc", "cc", "c++")
_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/sys", "/nix/store"),
    *(f"/opt/{name}" for name in ("cuda*", "nvidia", "rocm*", "amdgpu*", "intel", "rh", "hpcx")),
    *(f"/etc/{name}" for name in ("ld.so.*", "alternatives", "passwd", "group", "nsswitch.conf", "hosts")),
    *(f"/etc/{name}" for name in ("localtime", "os-release", "python3*", "OpenCL", "vulkan")),
)


def environment(settings: AgentSettings) -> dict[str, str]:
    inherited = {name: os.environ[name] for name in INHERITED if name in os.environ}
    env = {**inherited, **{name: str(value) for name, value in settings.env.items()}}
    folders = [os.path.dirname(sys.executable), *_absolute(env.get("PATH", os.defpath))]
    folders += [folder for folder in ("/usr/local/cuda/bin", "/opt/rocm/bin") if os.path.isdir(folder)]
    env["PATH"] = os.pathsep.join(dict.fromkeys(folders))
    if site.USER_BASE and site.USER_SITE in sys.path:
        env["PYTHONUSERBASE"] = site.USER_BASE  # HOME is about to change
    return env


def readable(settings: AgentSettings, env: Mapping[str, str]) -> list[Path]:
    """The system, this Python with its packages, and the toolchain. None of them lies inside another."""
    compilers = (shutil.which(name, path=env["PATH"]) for name in COMPILERS)
    installations = {sys.prefix, sys.base_prefix, *(env[name] for name in _TOOLKIT_VARIABLES if env.get(name))}
    installations |= {str(Path(compiler).resolve().parent.parent) for compiler in compilers if compiler}
    found = [Path(path) for pattern in _SYSTEM for path in glob(pattern)]
    found += [path for prefix in installations for path in _installation(Path(prefix))]
    # Other entries are checkouts installed for editing: this program's own, or the very code under test.
    found += [Path(entry) for entry in sys.path if entry.endswith(("site-packages", "dist-packages"))]
    found += [Path(entry) for name in _SEARCH_VARIABLES for entry in _absolute(env.get(name, ""))]
    found += [Path(sys.executable).resolve()]
    paths = [path for path in _with_targets(found) if not within(Path.home(), [path])]
    paths += _with_targets(Path(mount).expanduser() for mount in settings.mounts)
    distinct = set(paths)
    return sorted(path for path in distinct if not within(path.parent, distinct))


def python_links() -> Iterator[tuple[Path, Path]]:
    """Each link on the way to the interpreter, with its target."""
    path = Path(sys.executable)
    while path.is_symlink():
        target = Path(os.path.normpath(path.parent.resolve() / path.readlink()))
        yield path, target
        path = target
    if path != path.resolve():
        yield path, path.resolve()


def within(path: Path, folders: Iterable[Path]) -> bool:
    return not {path, *path.parents}.isdisjoint(folders)


def _installation(prefix: Path) -> list[Path]:
    """A prefix that also holds a person's files or a checkout shows only its programs and libraries."""
    if within(Path.home(), [prefix]) or prefix == Path.home() / ".local" or os.path.exists(prefix / ".git"):
        return [prefix / part for part in ("bin", "lib", "lib64", "libexec", "include", "pyvenv.cfg")]
    return [prefix]


def _with_targets(paths: Iterable[Path]) -> list[Path]:
    present = [path for path in paths if path.is_absolute() and os.path.exists(path)]
    return [each for path in present for each in (Path(os.path.normpath(path)), path.resolve())]


def _absolute(search_path: str) -> list[str]:
    return [entry for entry in search_path.split(os.pathsep) if entry.startswith("/")]
