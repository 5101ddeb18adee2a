"""How a repository builds a program and tests what it measures, as far as its CMake files and Makefiles tell."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

from bot.gate import extensions
from bot.install.checkout import Checkout
from bot.install.measured import NATIVE, subject

_SWITCH = re.compile(r"\w*(?:BUILD|ENABLE|WITH)_(?:BENCH\w*|TESTS?|TESTING)", re.IGNORECASE)
_TEST = re.compile(r"(?<![a-z])(?:tests?|check|verify)(?![a-z])", re.IGNORECASE)
_BENCHMARK = re.compile(r"bench|(?<![a-z])perf(?![a-z])", re.IGNORECASE)
_MOST_TESTS = 4


@dataclass(frozen=True)
class Recipe:
    build: str
    program: str
    check: str | None = None
    tests: tuple[str, ...] = ()
    """The check's sources."""
    inputs: tuple[str, ...] = ()
    """The other sources of the program and of the libraries that it links."""


@dataclass
class _Target:
    folder: str
    sources: list[str]
    is_program: bool
    links: list[str] = field(default_factory=list)
    test: str | None = None
    """Its name for ctest; empty for a program that lists its own tests."""


def recipe(checkout: Checkout, source: str, tests: tuple[str, ...] = ()) -> Recipe:
    """`tests` names the targets that check it, where its own name does not lead to them."""
    folders = list(_folders_above(source))
    makefile = next(
        (path for folder in folders if (path := posixpath.join(folder, "Makefile")) in checkout.files), None
    )
    has_cmake = any(posixpath.join(folder, "CMakeLists.txt") in checkout.files for folder in folders)
    in_cmake = any(source in target.sources for target in _targets(checkout).values())
    if makefile and not in_cmake and (not has_cmake or _stem(source) in checkout.text(makefile)):
        return _by_make(checkout, source, makefile)
    if has_cmake or not source.endswith(NATIVE):
        return _by_cmake(checkout, source, tests)
    compiler = {".cu": "nvcc -arch=native", ".hip": "hipcc", ".c": "cc"}.get(posixpath.splitext(source)[1], "c++")
    return Recipe(
        f"{compiler} -O3 {shlex.quote(source)} -o {shlex.quote(_stem(source))}", shlex.quote(f"./{_stem(source)}")
    )


def extension_build(checkout: Checkout) -> str | None:
    """For a Python package that has compiled extensions."""
    return extensions.IN_PLACE if extensions.SIGN_IN_SETUP in checkout.text("setup.py") else None


def python_tests(checkout: Checkout, benchmark: str) -> list[str]:
    """The test files that are named after what the benchmark is."""
    tests = (path for path in checkout.files if re.search(r"(?:^|/)test_[^/]*\.py$|_test\.py$", path))
    return [path for path in tests if subject(path) == subject(benchmark) and path != benchmark][:_MOST_TESTS]


def _folders_above(path: str) -> Iterator[str]:
    while path:
        yield (path := posixpath.dirname(path))


def _stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]


def _is_test_of(name: str, benchmark: str) -> bool:
    def words(path: str) -> set[str]:
        return set(re.findall(r"[a-z][a-z\d]+", subject(path).lower()))

    return not _BENCHMARK.search(name) and bool(words(name) & words(benchmark))


def _by_make(checkout: Checkout, source: str, makefile: str) -> Recipe:
    folder, text = posixpath.dirname(makefile), checkout.text(makefile).replace("\\\n", " ")
    rules = {name: needs.split() for name, needs in re.findall(r"^([\w./+-]+) *:(?!=)([^#\n]*)", text, re.MULTILINE)}
    make = f"make -C {shlex.quote(folder)}" if folder else "make"

    def sources(target: str) -> list[str]:
        stems = {
            posixpath.splitext(posixpath.normpath(posixpath.join(folder, need)))[0] for need in rules.get(target, ())
        }
        return [stem + suffix for stem in sorted(stems) for suffix in NATIVE if stem + suffix in checkout.files]

    def program(target: str) -> str:
        return shlex.quote(posixpath.join(folder or ".", target))

    built = [name for name in rules if not name.endswith((".o", ".a", ".so", *NATIVE)) and sources(name)]
    target = next((name for name in built if source in sources(name)), _stem(source))
    inputs = tuple(path for path in sources(target) if path != source)
    tests = [name for name in built if name != target and _TEST.search(name) and not _BENCHMARK.search(name)]
    tests = [name for name in tests if _is_test_of(name, source) or set(sources(name)) & set(inputs)][:_MOST_TESTS]
    overall = next((f"{make} {name}" for name in ("check", "test") if name in rules and name != target), None)
    runs = [
        f"{make} {name}"
        if name in ("check", "test") and f"-o {name}" not in text and "$@" not in text
        else program(name)
        for name in tests
    ]
    files = tuple(path for name in tests for path in sources(name) if _TEST.search(path))
    return Recipe(
        f"{make} {shlex.join([target, *tests])}", program(target), " && ".join(runs) or overall, files, inputs
    )


@cache
def _commands(checkout: Checkout, path: str) -> list[tuple[str, list[str]]]:
    """With the variables that the file itself sets put in."""
    found: list[tuple[str, list[str]]] = []
    variables: dict[str, str] = {}

    def value(used: re.Match[str]) -> str:
        return variables.get(used[1], used[0])

    for name, text in re.findall(r"(\w+)\s*\(([^()]*)\)", re.sub(r"#.*", "", checkout.text(path))):
        text = re.sub(r"\$\{(\w+)\}", value, text)[:100_000]
        words = [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|(\S+)', text)]
        if name.lower() in ("set", "project") and words:
            variables |= {words[0]: " ".join(words[1:])} if name.lower() == "set" else {"PROJECT_NAME": words[0]}
        found += [(name.lower(), words)] if words else []
    return found


@cache
def _targets(checkout: Checkout) -> dict[str, _Target]:
    lists = [path for path in checkout.files if posixpath.basename(path) == "CMakeLists.txt"]
    commands = [(posixpath.dirname(path), *command) for path in lists for command in _commands(checkout, path)]
    targets: dict[str, _Target] = {}
    for folder, command, (name, *words) in commands:
        if command in ("add_executable", "add_library") and "ALIAS" not in words:
            paths = (posixpath.join(folder, word.removeprefix("${CMAKE_CURRENT_SOURCE_DIR}/")) for word in words)
            sources = [path for path in map(posixpath.normpath, paths) if path in checkout.files]
            targets.setdefault(name, _Target(folder, sources, command == "add_executable"))
    for _, command, (name, *words) in commands:
        if command == "target_link_libraries" and name in targets:
            targets[name].links += words
        elif command in ("gtest_discover_tests", "catch_discover_tests") and name in targets:
            targets[name].test = ""
        elif command == "add_test" and words:
            run = [re.sub(r"\$<TARGET_FILE:(.*)>", r"\1", word) for word in words[1 if name == "NAME" else 0 :]]
            for target in (targets[word] for word in run if word in targets and targets[word].test is None):
                target.test = words[0] if name == "NAME" else name
    return targets


def _by_cmake(checkout: Checkout, source: str, named_tests: tuple[str, ...]) -> Recipe:
    targets, folders = _targets(checkout), list(_folders_above(source))
    settings = {folder: _commands(checkout, posixpath.join(folder, "CMakeLists.txt")) for folder in folders}
    root = next((folder for folder in reversed(folders) if any(name == "project" for name, _ in settings[folder])), "")
    above = [command for folder in reversed(folders) for command in settings[folder]]
    switches = [
        words[0]
        for name, words in above
        if name == "option" and _SWITCH.fullmatch(words[0]) and words[-1].upper() == "OFF"
    ]
    output = next(
        (
            words[1]
            for name, words in above
            if name == "set" and words[0] == "CMAKE_RUNTIME_OUTPUT_DIRECTORY" and words[1:]
        ),
        "",
    )
    nearest = next((folder for folder in folders if settings[folder]), "")

    def program(name: str) -> str:
        own = posixpath.relpath(targets[name].folder if name in targets else nearest, root or ".") if nearest else ""
        folder = re.sub(r"^\$\{\w+\}/?", "", output) if output else own
        return shlex.quote(posixpath.normpath(posixpath.join("build", folder, name)))

    target = next((name for name, each in targets.items() if each.is_program and source in each.sources), _stem(source))
    tests = {name: each for name, each in targets.items() if each.test is not None and name != target}
    chosen = [name for name in tests if name in named_tests or (not named_tests and _is_test_of(name, source))]
    if not chosen and len(others := [name for name in tests if not _BENCHMARK.search(name)]) <= _MOST_TESTS:
        chosen = others
    chosen = chosen[:_MOST_TESTS]
    listed = "|".join(filter(None, (tests[name].test for name in chosen)))
    checks = [f"ctest --test-dir build --output-on-failure -R {shlex.quote(f'^({listed})$')}"] if listed else []
    checks += [program(name) for name in chosen if not tests[name].test]
    whole = bool(tests and not chosen and not named_tests)
    configure = [
        "cmake",
        *(["-S", root] if root else []),
        "-B",
        "build",
        "-DCMAKE_BUILD_TYPE=Release",
        *(f"-D{name}=ON" for name in switches),
    ]
    build = 'cmake --build build -j "$(nproc)"'
    return Recipe(
        f"{shlex.join(configure)} && {build} --target {shlex.join([target, *chosen])}",
        program(target),
        f"{build} && ctest --test-dir build --output-on-failure" if whole else " && ".join(checks) or None,
        tuple(path for name in chosen for path in tests[name].sources if _TEST.search(path)),
        tuple(path for path in _inputs(targets, target) if path != source),
    )


def _inputs(targets: dict[str, _Target], program: str) -> Iterator[str]:
    """A library's folder stands for it, as its sources are often gathered by code that is not read here."""
    reached = [program] if program in targets else []
    for name in reached:
        reached += [link for link in dict.fromkeys(targets[name].links) if link in targets and link not in reached]
        target = targets[name]
        yield from [f"{target.folder}/**"] if target.folder and not target.is_program else target.sources
