"""Which tests and scripts are taken to reach a change."""

import pytest

from runners.agent.record import layout
from runners.agent.record.inside import survey

FUNCTION = {"id": "pkg/norm.py::_norm_kernel", "path": "pkg/norm.py", "lines": [[1, 2]]}
LIBRARY = {
    "pkg/norm.py": "def _norm_kernel(x):\n    return x\n\ndef rms_norm(x):\n    return _norm_kernel(x)\n",
    "pkg/model.py": "from pkg.norm import rms_norm as rms\n\nclass Block:\n    def forward(self, x):\n        rms(x)\n",
}
DIRECT = "from pkg.norm import rms_norm\n\ndef check():\n    rms_norm(1)\n\ndef test_near():\n    check()\n"
FAR = "from pkg.model import Block\n\ndef test_block():\n    Block()\n"
SCRIPT = "from pkg.norm import rms_norm\nprint(rms_norm(1))\n"


@pytest.fixture
def ranked(tmp_path, monkeypatch):
    def ranked(files, folders=(), barred=(), edited=(), function=FUNCTION):
        for path, text in (LIBRARY | files).items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_bytes(text.encode())
        survey._definitions.cache_clear()
        return {source["path"]: source for source in survey.rank([function], folders, barred, edited)}

    monkeypatch.chdir(tmp_path)
    return ranked


def test_the_nearest_come_first_and_the_unrelated_not_at_all(ranked):
    found = ranked(
        {
            "tests/test_block.py": FAR,
            "tests/test_norm.py": DIRECT + "\ndef test_else():\n    pass\n",
            "tests/test_other.py": "def test_other():\n    pass\n",
            "tests/test_ranks.py": FAR + "    init_process_group()\n",
            "tests/conftest.py": DIRECT,
            "tests/test_broken.py": "def test_it(:\n",
        }
    )
    assert [*found] == ["tests/test_norm.py", "tests/test_block.py", "tests/test_ranks.py"]
    assert found["tests/test_ranks.py"]["needs"] == "several GPUs"
    scores = found["tests/test_norm.py"]["tests"]
    assert scores["test_near"] > scores["test_else"] == 0


@pytest.mark.parametrize(
    ("path", "text", "kind"),
    [
        ("norm_test.py", DIRECT, "test"),
        ("benchmarks/speed.py", DIRECT, "test"),
        ("tests/test_norm.py", "\ufeff" + DIRECT.replace("\n", "\r\n"), "test"),
        ("tests/test_norm.py", DIRECT + "if __name__ == '__main__':\n    unittest.main()\n", "test"),
        ("tests/test_norm.py", DIRECT + "if __name__ == '__main__':\n    test_near()\n", "script"),
        ("bench.py", SCRIPT, "script"),
        ("bench.py", "from pkg.norm import rms_norm\ndef main():\n    print(rms_norm(1))\nmain()\n", "script"),
        ("examples/demo.py", "from pkg.norm import rms_norm\nif __name__ == '__main__':\n    rms_norm(1)\n", "script"),
        ("benchmarks/helpers.py", "from pkg.norm import rms_norm\ndef run():\n    rms_norm(1)\n", None),
        ("tools/release.py", SCRIPT, None),
    ],
)
def test_a_file_is_a_test_a_script_or_neither(ranked, path, text, kind):
    assert ranked({path: text}).get(path, {}).get("kind") == kind


def test_a_file_is_not_passed_over_for_its_one_test_that_needs_several_gpus(ranked):
    sharded = "def rank():\n    init_process_group()\n    rms_norm(1)\n\ndef test_sharded():\n    start(rank)\n"
    found = ranked({"tests/test_norm.py": DIRECT + sharded, "tests/test_block.py": FAR, "test_norm.py": sharded})
    assert [(path, each["needs"]) for path, each in found.items()] == [
        ("tests/test_norm.py", ""),
        ("test_norm.py", "several GPUs"),
        ("tests/test_block.py", ""),
    ]
    assert found["tests/test_norm.py"]["tests"] == {"test_near": 0.5, "test_sharded": 0}


@pytest.mark.parametrize(
    ("line", "needs"),
    [("mp.spawn(check, nprocs=2)", "several GPUs"), ("mp.set_start_method('spawn')", ""), ("rng.spawn(3)", "")],
)
def test_to_start_ranks_needs_several_gpus_and_the_word_spawn_does_not(ranked, line, needs):
    assert ranked({"tests/test_norm.py": f"{DIRECT}    {line}\n"})["tests/test_norm.py"]["needs"] == needs


def test_where_a_registry_hides_the_call_like_names_come_first_and_then_the_edited_tests(ranked):
    path, test = "pkg/rotary/gpu_rotary.py", "def test_it():\n    dispatch(1)\n"
    files = {f"tests/test_{name}.py": test for name in ("rotary", "gpu_rotary", "models", "other")}
    files[path] = "@register\ndef _(x):\n    return x\n"
    found = ranked(
        files, edited=["tests/test_models.py"], function={"id": f"{path}::_", "path": path, "lines": [[1, 3]]}
    )
    assert [*found] == ["tests/test_gpu_rotary.py", "tests/test_rotary.py", "tests/test_models.py"]


def test_a_policys_folders_confine_it_and_barred_files_are_left_out(ranked):
    files = {"tests/test_norm.py": DIRECT, "qa/one.py": SCRIPT, "qa/two.py": SCRIPT, "qa2/three.py": SCRIPT}
    assert [*ranked(files, ["./qa/"], ["qa/two.py"])] == ["qa/one.py"]


def test_paths_tell_tests_and_benchmarks_from_code_with_like_names():
    harness = ["test/a.py", "pkg/tests/utils.py", "op_tests/a.py", "a_test.py", "perf/a.py", "pkg/bench_a.py"]
    code = ["pkg/latest.py", "pkg/attest/a.py", "pkg/testing.py", "workbench/a.py", "pkg/perform.py"]
    assert [path for path in harness + code if layout.is_harness(path)] == harness


KERNELS = """\
namespace ops {
// fill() { is no call
template <int N> __global__ void __launch_bounds__(128) norm_kernel(float *x) { x[0] = '}'; }
#define LAUNCH(n) \\
  norm_kernel<n><<<1, 1>>>(x)
at::Tensor norm_cuda(at::Tensor x) { LAUNCH(4); }
at::Tensor fill(at::Tensor x) { return x; }
}
"""


@pytest.mark.parametrize(
    "binding",
    [
        'PYBIND11_MODULE(ext, m) {\n  m.def("fill", &fill);\n  m.def("normed", &ops::norm_cuda, "Norms; fast");\n}',
        'PYBIND11_MODULE(ext, m) {\n  m.def("normed", [](T x) { ok(x); return norm_cuda(x); }).def("fill", fill);\n}',
        'TORCH_LIBRARY_IMPL(ext, CUDA, m) {\n  m.impl("ext::normed", TORCH_FN(norm_cuda));\n  m.impl("fill", fill);\n}',
        'static PyMethodDef all[] = {{"normed", norm_cuda, METH_O, 0}, {"fill", fill, METH_O, 0}, {0}};',
    ],
)
def test_a_kernel_leads_to_the_tests_of_the_name_that_it_is_bound_to(tmp_path, monkeypatch, binding):
    files = {
        "k.cu": KERNELS,
        "bind.cpp": binding,
        "setup.py": "setup(ext_modules=[CUDAExtension(name='pkg.ext')])",
        "wrap.py": "import ext\ndef layer(x):\n    return ext.normed(x)\n",
        "test_a.py": "def test(): ext.fill(1)\n",
        "test_b.py": "def test(): layer(1)\n",
        "test_c.py": "def test(): ext.normed(1)\n",
        "test_d.py": "def test(): other(1)\n",
    }
    for path, text in files.items():
        (tmp_path / path).write_text(text)
    monkeypatch.chdir(tmp_path)
    survey._definitions.cache_clear()
    found = survey.rank([{"id": "k.cu::norm_kernel", "path": "k.cu", "lines": [[3, 3]]}], (), ())
    assert [source["path"] for source in found] == ["test_c.py", "test_b.py", "test_a.py"]
    assert found[1]["scores"]["k.cu::norm_kernel"] > 2 * found[2]["scores"]["k.cu::norm_kernel"]
