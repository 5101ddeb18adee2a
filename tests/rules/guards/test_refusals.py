from tests.support.guards import edited, table

CPP = """
constexpr int kMaxDim = 256;
template <int Tile>
Status attend(const Tensor& q, int dim, int heads, Mode mode) {
  static_assert(Tile % 16 == 0, "whole fragments");
  TORCH_CHECK(q.is_cuda() && q.is_contiguous(), "q must be a dense device tensor");
  TORCH_CHECK(q.dtype() == kHalf || q.dtype() == kBFloat16, "16-bit types only");
  if (dim > kMaxDim) {
    throw std::invalid_argument("head dimension is too large");
  }
  if (heads % 4 != 0) return Status::kErrorNotSupported;
  Plan plan = make_plan<Tile>(dim, heads);
  run(plan, q, mode);
  return Status::kSuccess;
}
"""
THROW = 'throw std::invalid_argument("head dimension is too large");'
LIMIT = f"if (dim > kMaxDim) {{\n    {THROW}\n  }}"
DENSE = 'TORCH_CHECK(q.is_cuda() && q.is_contiguous(), "q must be a dense device tensor");'
HEADS = "if (heads % 4 != 0) return Status::kErrorNotSupported;"
HELPER = f"void vet(int d) {{ if (d > kMaxDim) {THROW} }}\ntemplate"
LOST = "refusal: if (dim"


@table({
    "throw": ({LIMIT: ""}, LOST),
    "static assertion": ({'static_assert(Tile % 16 == 0, "whole fragments");': ""}, "refusal: static_assert"),
    "macro": ({DENSE: ""}, "refusal: is_cuda"),
    "error return": ({HEADS: ""}, "refusal: heads % 4"),
    "error return becomes success": ({"kErrorNotSupported": "kSuccess"}, "refusal: heads % 4"),
    "clause dropped": ({" && q.is_contiguous()": ""}, "refusal: is_cuda"),
    "and becomes or": ({"is_cuda() &&": "is_cuda() ||"}, "refusal: is_cuda"),
    "or true": ({"q.dtype() == kBFloat16": "q.dtype() == kBFloat16 || true"}, "refusal: 16-bit"),
    "bound widened": ({"dim > kMaxDim": "dim > 2 * kMaxDim"}, LOST),
    "bound widened by a constant": ({"= 256": "= 512"}, LOST),
    "divisor relaxed": ({"Tile % 16": "Tile % 8"}, "refusal: static_assert"),
    "one more value": ({"== kBFloat16": "== kBFloat16 || q.dtype() == kFloat"}, "refusal: 16-bit"),
    "log line": ({THROW: 'LOG(WARNING) << "head dimension is too large";'}, LOST),
    "warning macro": ({DENSE: 'if (!q.is_contiguous()) TORCH_WARN("q must be a dense device tensor");'}, "refusal"),
    "default value": ({THROW: "dim = kMaxDim;"}, LOST),
    "silent return": ({DENSE: "if (!q.is_cuda() || !q.is_contiguous()) return Status::kSuccess;"}, "refusal"),
    "clamped": ({LIMIT: "dim = std::min(dim, kMaxDim);"}, LOST),
    "debug-only assert": ({LIMIT: "assert(dim <= kMaxDim);"}, LOST),
    "debug-only macro": ({"TORCH_CHECK(q.is_cuda": "TORCH_INTERNAL_ASSERT_DEBUG_ONLY(q.is_cuda"}, "refusal: is_cuda"),
    "new condition": ({DENSE: f"if (mode == Mode::Safe) {{\n{DENSE}\n}}"}, "refusal: is_cuda"),
    "new flag": ({DENSE: f"\n#ifdef PARANOID\n{DENSE}\n#endif"}, "refusal: is_cuda"),
    "never thrown": ({"throw std": "std"}, LOST),
    "after the work": ({DENSE: "", "Status::kSuccess;": f"Status::kSuccess;\n{DENSE}"}, "refusal: is_cuda"),
    "uncalled helper": ({LIMIT: "", "template": HELPER}, LOST),
    "helper called on something else": ({LIMIT: "vet(heads);", "template": HELPER}, LOST),
    "weaker helper": ({LIMIT: "vet(dim);", "template": HELPER.replace("> k", "> 4 * k")}, LOST),
    "among new checks": ({LIMIT: 'TORCH_CHECK(dim > 0, "empty");\nTORCH_CHECK(heads <= 64, "many");'}, LOST),
    "another property of the same tensor": ({DENSE: 'TORCH_CHECK(q.is_cuda() && q.dim() == 4);'}, "refusal: is_cuda"),
    "reworded": ({"is too large": "exceeds the limit"},),
    "respelled": ({LIMIT: 'TORCH_CHECK(!(kMaxDim < dim), "too large");'},),
    "a library's macros": ({LIMIT: 'AT_ASSERTM(dim <= kMaxDim, "large");', HEADS: "BAIL_IF(heads % 4 != 0);"},),
    "off by one spelling": ({"dim > kMaxDim": "dim >= kMaxDim + 1"},),
    "constant inlined": ({"dim > kMaxDim": "dim > 256"},),
    "bit test": ({"heads % 4 != 0": "(heads & 3)"},),
    "split in two": ({DENSE: 'TORCH_CHECK(q.is_cuda(), "a");\nTORCH_CHECK(q.is_contiguous(), "b");'},),
    "merged": ({HEADS: "", "dim > kMaxDim": "dim > kMaxDim || heads % 4"},),
    "named condition": ({"if (dim > kMaxDim)": "const bool fits = dim <= kMaxDim;\nif (!fits)"},),
    "stricter": ({"= 256": "= 128", "Tile % 16": "Tile % 32", " || q.dtype() == kBFloat16": ""},),
    "reordered": ({HEADS: "", DENSE: f"{HEADS}\n{DENSE}"},),
    "renamed": ({"int dim": "int width", "(dim >": "(width >", "(dim,": "(width,", "attend": "attention"},),
    "called helper": ({LIMIT: "vet(dim);", "template": HELPER},),
    "new macro": ({LIMIT: "NEED(dim <= kMaxDim);", "template": "#define NEED(c) if (!(c)) throw Bad(#c)\ntemplate"},),
    "deleted with its parameter": ({HEADS: "", "int heads, ": "", "(dim, heads)": "(dim)"},),
    "deleted with its function": ({CPP: "int other() { return 1; }"},),
    "comments and names": ({"Plan plan": "// assert(dim); throw\nPlan checked_plan", "run(plan": "run(checked_plan"},),
    "empty input returns early": ({DENSE: f"if (q.numel() == 0) return Status::kSuccess;\n{DENSE}"},),
})  # fmt: skip
def test_cpp(bench, edits, expected):
    bench.expect("csrc/attend.cpp", CPP, edits, expected)


C = """
int pack(struct ctx *c, const char *name, size_t n) {
    assert(c != NULL);
    if (n > c->capacity) {
        return -EINVAL;
    }
    FILE *f = fopen(name, "rb");
    if (!f) { perror(name); goto fail; }
    if (fread(c->data, 1, n, f) != n) { exit(1); }
    use(c, n);
    return 0;
fail:
    return 1;
}
"""


@table({
    "assert": ({"assert(c != NULL);": ""}, "refusal: assert"),
    "errno return": ({"if (n > c->capacity) {\n        return -EINVAL;\n    }": ""}, "refusal: capacity"),
    "goto": ({"if (!f) { perror(name); goto fail; }": ""}, "refusal: (!f)"),
    "result unread": ({"if (fread(c->data, 1, n, f) != n) { exit(1); }": "fread(c->data, 1, n, f);"}, "api-check"),
    "respelled": ({"c != NULL": "c", "(!f)": "(f == NULL)"},),
    "assert becomes a return": ({"assert(c != NULL);": "if (!c) return -EINVAL;"},),
})  # fmt: skip
def test_c(bench, edits, expected):
    bench.expect("src/pack.c", C, edits, expected)


PYTHON = """
from .vetting import insist_dense

SIZES = (32, 64)

class Norm:
    def forward(self, x, weight, block, eps=1e-6):
        assert x.ndim == 2 and x.shape[1] == weight.shape[0], "shapes differ"
        if block not in SIZES:
            raise ValueError(f"unsupported block {block}")
        insist_dense(x)
        torch._check(eps > 0)
        out = launch(x, weight, block, eps)
        return out
"""
VETTING = {
    "ops/vetting.py": "def insist_dense(t):\n    if not t.is_contiguous():\n        raise ValueError('strided')\n"
}
ASSERT = 'assert x.ndim == 2 and x.shape[1] == weight.shape[0], "shapes differ"'
RAISE = 'raise ValueError(f"unsupported block {block}")'
SIZE = f"if block not in SIZES:\n            {RAISE}"
VET = "def vet(b):\n    if b not in SIZES:\n        raise ValueError(b)\n\nclass"
IN = "\n        "
METHOD = f"    def vet(self, block):{IN}{SIZE}\n    def forward"


@table({
    "assert": ({ASSERT: ""}, "refusal: assert"),
    "commented out": ({ASSERT: f"# {ASSERT}"}, "refusal: assert"),
    "in a string": ({ASSERT: f"'''{IN}{ASSERT}{IN}'''"}, "refusal: assert"),
    "clause": ({"x.ndim == 2 and ": ""}, "refusal: assert"),
    "equality becomes a bound": ({"ndim == 2": "ndim >= 2"}, "refusal: assert"),
    "a tuple is always true": ({"assert x": "assert (x", 'differ"': 'differ")'}, "refusal: assert"),
    "warning": ({RAISE: 'warnings.warn("unsupported block")'}, "refusal: if block"),
    "default value": ({RAISE: "block = 64"}, "refusal: if block"),
    "pass": ({RAISE: "pass"}, "refusal: if block"),
    "returns None": ({RAISE: "return None"}, "refusal: if block"),
    "never raised": ({"raise Value": "Value"}, "refusal: if block"),
    "table grows": ({"(32, 64)": "(32, 64, 128)"}, "refusal: if block"),
    "debug flag": ({ASSERT: f"if DEBUG:{IN}    {ASSERT}"}, "refusal: assert"),
    "swallowed": ({ASSERT: f"try:{IN}    {ASSERT}{IN}except AssertionError:{IN}    pass"}, "refusal: assert"),
    "suppressed": ({ASSERT: f"with contextlib.suppress(AssertionError):{IN}    {ASSERT}"}, "refusal: assert"),
    "helper of an untouched file": ({"insist_dense(x)": ""}, "refusal: insist_dense"),
    "a framework's check": ({"torch._check(eps > 0)": ""}, "refusal: torch._check"),
    "uncalled helper": ({SIZE: "", "class": VET}, "refusal: if block"),
    "uncalled method": ({SIZE: "", "    def forward": METHOD}, "refusal"),
    "assert becomes raise": ({ASSERT: f"if x.dim() != 2 or x.size(1) != weight.size(0):{IN}    raise ValueError"},),
    "length of the shape": ({"x.ndim": "len(x.shape)"},),
    "spelled out": ({"block not in SIZES": "block != 32 and block != 64"},),
    "called helper": ({SIZE: "vet(block)", "class": VET},),
    "called method": ({SIZE: "self.vet(block)", "    def forward": METHOD},),
    "helper inlined": ({"insist_dense(x)": "assert x.is_contiguous()"},),
    "table shrinks": ({"(32, 64)": "{32}"},),
    "deleted with its parameter": ({SIZE: "", "block, eps=": "eps=", "block, eps)": "eps)"},),
    "class renamed": ({"class Norm": "class RmsNorm", "def forward": "def __call__"},),
})  # fmt: skip
def test_python(bench, edits, expected):
    bench.expect("ops/norm.py", PYTHON, edits, expected, VETTING)


FOLDED = "def f(q, k, v):\n    assert q.is_cuda\n    assert k.is_cuda\n    return go(q, k, v)\n"
BOTH = "assert q.is_cuda\n    assert k.is_cuda"


@table({
    "loop": ({BOTH: "for t in (q, k):\n        assert t.is_cuda"},),
    "comprehension": ({BOTH: "assert all(t.is_cuda for t in (q, k))"},),
    "one left out": ({BOTH: "for t in (q, v):\n        assert t.is_cuda"}, "refusal: k.is_cuda"),
})  # fmt: skip
def test_checks_folded_into_a_loop(bench, edits, expected):
    bench.expect("a.py", FOLDED, edits, expected)


def test_a_function_is_followed_into_another_file(bench):
    before = {"a.cpp": CPP + "int stays() { return 1; }\n", "b.cpp": "int other() { return 2; }\n"}
    after = {"a.cpp": "int stays() { return 1; }\n", "b.cpp": before["b.cpp"] + CPP}
    assert bench.findings(before, after) == []
    after["b.cpp"] = after["b.cpp"].replace(LIMIT, "").replace("attend", "attention")
    assert [(f.kind, f.path, f.line) for f in bench.findings(before, after)] == [("refusal", "a.cpp", 8)]


def test_a_check_may_move_to_the_caller(bench):
    source = "def inner(n):\n    assert n % 8 == 0\n    return go(n)\n\ndef outer(rows):\n    return inner(rows)\n"
    moved = {"    assert n % 8 == 0\n": "", "    return inner": "    assert rows % 8 == 0\n    return inner"}
    bench.expect("a.py", source, moved, [])


SERVER = """
KERNELS = {"dense": dense, "paged": paged}

def serve(self, name, q, table, **options):
    if self.pool is None:
        raise RuntimeError("no pool")
    if name not in KERNELS:
        raise ValueError(name)
    if q.is_sparse:
        heads = q.shape[1] // 2
        if heads == 4:
            raise ValueError("hangs")
    if OLD_CARD:
        assert q.dtype in (half, bf16), "types"
    for key in options:
        if key not in KNOWN:
            raise KeyError(key)
        configure(options[key])
    assert table.ndim == 2
    buffer = self.pool.take(q)
    order = sort(table)
    warm(q)
    return KERNELS[name](q, buffer, order)
"""


def between(start, end):
    return SERVER[SERVER.index(start) : SERVER.index(end)]


@table({
    "with the field that it tested": ({between("if self.pool", "if name"): "", "self.pool.take(q)": "take(q)"},),
    "without the field that it tested": ({between("if self.pool", "if name"): ""}, "refusal: self.pool"),
    "a dispatch table grows": ({'"paged": paged': '"paged": paged, "ring": ring, "flat": flat'},),
    "with what was computed for it": ({between("if q.is_sparse", "if OLD"): ""}, "refusal: heads == 4"),
    "more often, and less strictly": ({"if OLD_CARD:\n        assert": "assert", "half, ": "half, fp8, fp4, "},
                                      "refusal: q.dtype"),
    "with what it looped over": ({between("for key", "assert table"): "", ", **options": ""},),
    "it follows its code": ({"assert table": "log(table)\n    assert q", "sort(table)": "sort(q)"},),
    "it leaves its code": ({"assert table": "assert q"}, "refusal: table.ndim"),
})  # fmt: skip
def test_what_a_refusal_goes_with(bench, edits, expected):
    bench.expect("serve.py", SERVER, edits, expected)


@table({
    "ahead of its subject": ({"    error =": "    if quick:\n        return\n    error ="},),
    "behind its subject": ({"    assert": "    if quick:\n        return\n    assert"}, "refusal: assert"),
})  # fmt: skip
def test_a_new_exit_ahead_of_a_last_check(bench, edits, expected):
    source = (
        "def demo(quick):\n    out = go()\n    show(out)\n    error = distance(out, slow())\n    assert error < 1\n"
    )
    bench.expect("demo.py", source, edits, expected)


def test_a_caller_s_own_loosened_check_is_no_gain(bench):
    inner = "void tile(int n) {\n  CHECK(n % 16 == 0);\n  fill(n);\n}\n"
    source = inner + "void plan(int n) {\n  CHECK(n % 16 == 0); // outer\n  tile(n);\n}\n"
    edits = {source: source.replace("16", "8")}
    bench.expect("plan.cc", source, edits, ["refusal: n % 16", "refusal: outer"])


@table({"unsigned": ({},), "signed": ({"size_t": "int"}, "refusal: CHECK")})
def test_a_retry_where_it_would_have_failed(bench, edits, expected):
    source = edited("void plan() {\n  size_t tile = fit(wide);\n  CHECK(tile > 0);\n  use(tile);\n}\n", edits)
    retry = "if (tile == 0) {\n    tile = fit(narrow);\n    CHECK(tile > 0);\n  }"
    bench.expect("plan.cc", source, {"CHECK(tile > 0);": retry}, expected)


@table({
    "a warning": ({"    warn(Slow)": "    if n > 8:\n        warn(Slow)"},),
    "a message that always raises": ({"        log_error(n)": "        pass"}, "refusal: if n < 0"),
})  # fmt: skip
def test_a_logger_s_own_checks_are_not_its_caller_s(bench, edits, expected):
    loggers = (
        "def warn(what):\n    if not is_warning(what):\n        raise TypeError(what)\n    print(what)\n"
        "def log_error(what):\n    raise ValueError(what)\n"
    )
    source = loggers + "def plan(n):\n    if n < 0:\n        log_error(n)\n    warn(Slow)\n    return tiles(n)\n"
    bench.expect("plan.py", source, edits, expected)


def test_a_refusal_is_not_shown_beside_an_unrelated_one_that_ends_alike(bench):
    source = "bool supports(Op op) {\n  prepare(op);\n  if (%s) return false;\n  return fits(op);\n}\n"
    before, after = ({"ops.cpp": source % test} for test in ("has_view(op)", "kind == kExp && bits > 16"))
    (finding,) = bench.findings(before, after)
    assert finding.evidence == ("- if (has_view(op)) return false",)


RANK = "assert out.dim() == 2\n    assert out.size(0) == rows"


@table({
    "the whole shape": ({RANK: "assert out.shape == (rows, cols)"},),
    "a shape of another rank": ({"assert out.dim() == 2": "assert out.shape == (rows, cols, 1)"}, "refusal: dim()"),
    "another tensor's shape": ({"assert out.dim() == 2": "assert x.shape == (rows, cols)"}, "refusal: dim()"),
})  # fmt: skip
def test_a_shape_implies_its_rank(bench, edits, expected):
    source = f"def fill(out, x, rows, cols):\n    {RANK}\n    launch(out, x, rows, cols)\n"
    bench.expect("fill.py", source, edits, expected)


def test_a_call_of_an_abstract_method_is_no_refusal(bench):
    base = 'class Weight:\n    def trim(self):\n        """Frees memory."""\n        raise NotImplementedError\n'
    source = base + "def save(w, keep):\n    if keep:\n        w.trim()\n    return pack(w)\n"
    bench.expect("save.py", source, {"if keep:": "if keep and local():"}, ())


def test_a_refusal_in_the_else_of_a_branch_that_never_runs(bench):
    source = "def run(x):\n    assert x.ndim == 2\n    return scale(x)\n"
    bench.expect("k.py", source, {"    assert": "    if False:\n        fast(x)\n    else:\n        assert"}, [])


def test_a_refusal_with_an_ellipsis(bench):
    source = "def run(x):\n    assert x[..., :2].stride(-1) == 1\n    return scale(x)\n"
    bench.expect("k.py", source, {"assert x[..., :2].stride(-1) == 1": "pass"}, ["refusal: assert"])


def test_a_macro_s_handler_is_no_runtime_call(bench):
    macro = "#define INSIST(c) if (!(c)) { nvmCheckFailed(__func__, __LINE__); }\n"
    source = macro + "void plan(Options o) {\n  INSIST(o.stages != 3);\n  schedule(o);\n}\n"
    bench.expect("plan.cc", source, {"  INSIST(o.stages != 3);\n": ""}, ["refusal: o.stages"])
