import json
import subprocess
import sys

import pytest
from pytest import approx

from runners.formats.figure import FailedRow, OutputError
from tests.support.outputs import google, llama_test, nvbench, nvbench_state, reading, values
from tests.support.tools import require, unavailable

GOOGLE_SOURCE = """
#include <benchmark/benchmark.h>
void timed(benchmark::State& state) {
  for (auto _ : state) state.SetIterationTime(state.range(0) * 1e-6);
  state.counters["broken"] = 0.0 / 0.0;
  state.SetComplexityN(state.range(0));
}
void refused(benchmark::State& state) { state.SkipWithError("no card"); }
BENCHMARK(timed)->Args({8, 2})->Args({16, 2})->ArgNames({"m", ""})->Unit(benchmark::kMillisecond)
    ->UseManualTime()->Iterations(2)->Repetitions(3)->Complexity();
BENCHMARK(refused);
BENCHMARK_MAIN();
"""


def test_real_google_benchmark(tmp_path):
    require("g++")
    build = ["g++", "-x", "c++", "-", "-o", tmp_path / "bench", "-lbenchmark", "-lpthread"]
    if subprocess.run(build, input=GOOGLE_SOURCE, text=True, capture_output=True).returncode:
        unavailable("needs libbenchmark-dev")
    for flags in ([], ["--benchmark_report_aggregates_only=true"]):
        run = subprocess.run([tmp_path / "bench", "--benchmark_format=json", *flags], capture_output=True, text=True)
        found = reading(run.stdout, "google-benchmark")
        assert [(result.shape, result.value, result.unit) for result in found.results.values()] == [
            ({"m": 8, "arg1": 2}, approx(8e-6), "s"),
            ({"m": 16, "arg1": 2}, approx(16e-6), "s"),
        ]
        assert found.failures == (FailedRow("refused", "no card"),)


def test_real_pytest_benchmark(tmp_path, monkeypatch):
    (tmp_path / "test_nap.py").write_text(
        "import pytest, time\n"
        "@pytest.mark.parametrize('ms, lock', [(2, object())])\n"
        "def test_nap(benchmark, ms, lock): benchmark.pedantic(time.sleep, (ms / 1000,), rounds=3)\n"
    )
    command = [sys.executable, "-m", "pytest", "-p", "benchmark", "--benchmark-json=/dev/stdout"]
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)  # the plugin turns itself off under xdist
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    ((name, result),) = reading(printed, "pytest-benchmark").results.items()
    assert (name, result.shape, result.unit) == ("test_nap.py::test_nap[2-lock0]", {"ms": 2}, "s")
    assert result.value >= 0.002


def test_google_benchmark_has_a_unit_in_each_row():
    text = google({"name": "a", "real_time": 3, "time_unit": "ms"}, {"name": "b", "real_time": 3, "time_unit": "us"})
    assert values(text, "google-benchmark") == approx({"a": 3e-3, "b": 3e-6})


def test_google_benchmark_skips_are_no_results():
    found = reading(
        google({"name": "a", "real_time": 1}, {"name": "b", "real_time": 0, "skipped": True}), "google-benchmark"
    )
    assert (list(found.results), found.skipped) == (["a"], ("b",))


def test_google_benchmark_counter_takes_its_direction_from_its_name():
    text = google({"name": "a", "real_time": 1, "bytes_per_second": 2e9})
    result = reading(text, "google-benchmark", column="bytes_per_second").results["a"]
    assert (result.value, result.unit, result.better) == (approx(2), "GB/s", "higher")
    with pytest.raises(OutputError, match="no benchmark reports `flops`"):
        reading(text, "google-benchmark", column="flops")


def test_reports_of_several_programs_are_joined():
    text = google({"name": "a", "real_time": 1}) + '\nnext {"step": 2} {"odd\n' + google({"name": "b", "real_time": 2})
    assert list(values(text, "google-benchmark")) == ["a", "b"]


def test_json_that_breaks_off_gives_none_of_its_rows():
    text = google({"name": "a", "real_time": 1}, {"name": "b", "real_time": 2})
    with pytest.raises(OutputError, match=r"breaks off at line \d+"):
        reading(text[:-30], "google-benchmark")


def test_json_of_another_tool_is_named_as_such():
    with pytest.raises(OutputError, match="check `format`"):
        reading(google({"name": "a", "real_time": 1}), "nvbench")


def test_nvbench_prefers_the_cold_median_and_reads_axes():
    times = {"nv/cold/time/cpu/mean": 9, "nv/cold/time/gpu/mean": 3e-6, "nv/cold/time/gpu/median": 2e-6}
    text = nvbench(
        nvbench_state("T=F32 N=2^10", times, {"T": "F32", "N": 1024}),
        nvbench_state("batch", {"nv/batch/time/gpu/mean": 5e-6}),
        nvbench_state("narrow", {}, skip_reason="Not a conversion"),
        nvbench_state("throws", {}, skip_reason="Unexpected error: cudaErrorIllegalAddress"),
    )
    found = reading(text, "nvbench")
    assert {name: (result.value, result.shape) for name, result in found.results.items()} == {
        "scan T=F32 N=2^10": (2e-6, {"T": "F32", "N": 1024}),
        "scan batch": (5e-6, {}),
    }
    assert found.skipped == ("scan narrow",)
    assert [failure.name for failure in found.failures] == ["scan throws"]


@pytest.mark.parametrize("dump", [json.dumps, lambda tests: "\n".join(map(json.dumps, tests))], ids=["json", "jsonl"])
def test_llama_bench_rows_are_named_by_what_varies(dump):
    tests = [llama_test(n_prompt=512, avg_ts=900), llama_test(n_gen=128, n_depth=64, n_batch=8, avg_ts=30)]
    results = reading(dump(tests), "llama-bench").results
    assert {name: (result.value, result.better, result.shape) for name, result in results.items()} == {
        "pp512 n_batch=64": (900, "higher", {"n_prompt": 512, "n_batch": 64}),
        "tg128 @ d64 n_batch=8": (30, "higher", {"n_gen": 128, "n_depth": 64, "n_batch": 8}),
    }


def test_llama_bench_builds_with_other_fields_have_the_same_rows():
    old = [llama_test(n_prompt=512, avg_ts=900)]
    new = [llama_test(n_prompt=512, avg_ts=950, build_commit="9f9f9f9", new_option=1)]
    assert list(values(json.dumps(old), "llama-bench")) == list(values(json.dumps(new), "llama-bench")) == ["pp512"]
