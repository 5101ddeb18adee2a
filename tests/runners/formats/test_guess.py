import pytest

from runners.formats.guess import guess
from tests.support.outputs import SAMPLES, values


@pytest.mark.parametrize(
    ("output", "rows"),
    [
        (
            "ok 0.5 0.5\nblock   32 | time 1 ms | 80.5 GB/s\nblock  128 | time 2 ms | 40.2 GB/s",
            ["block=32", "block=128"],
        ),
        ("loading took 3.5 s\nadd: 1 ms\nsoft max: 2000 us\nTotal: 9 ms", ["add", "soft max", "Total"]),
        ("gemm M=8, N=4: 1.0 ± 0.1 ms\ngemm M=16, N=4: 2.0 ± 0.1 ms", ["M=8", "M=16"]),
        (
            " MUL(a=f16,n=1):  70 runs - 1000.0 us/run\n ADD(n=[2,1]): 31 runs - 2000.0 us/run",
            ["MUL(a=f16,n=1)", "ADD(n=[2,1])"],
        ),
        ("f16\n  best (ms) : 1\n  worst (ms) : 7\nf32\n  best (ms) : 2\n  worst (ms) : 9", ["f16", "f32"]),
        ("time gpu 1 ms\ntime cpu 2 ms", ["time gpu", "time cpu"]),
        (
            "| op | n | GB/s | Time (us) |\n|-|-|-|-|\n| a | 1 | 5.5 | 1000 |\n| a | 2 | 6.5 | 2000 |",
            ["op=a n=1", "op=a n=2"],
        ),
        ("N     std_ms   mean_ms\n8     0.1   1.0\n16    0.1   2.0", ["N=8", "N=16"]),
        (
            "op   n   ours   torch\na    8   1000.0   5.5\nb    8   2000.0   6.5\n\nTimes are in microseconds (us).",
            ["op=a n=8", "op=b n=8"],
        ),
        ('{"op": "a", "gbps": 3.5, "ms": 1.0}\n{"op": "b", "gbps": 4.5, "ms": 2.0}', ["op=a", "op=b"]),
    ],
)
def test_the_settings_that_it_proposes_read_the_times(output, rows):
    found = values(output, **guess(output))
    assert list(found) == rows
    assert list(found.values())[:2] == pytest.approx([1e-3, 2e-3])


@pytest.mark.parametrize("format", ["google-benchmark", "nvbench", "llama-bench"])
def test_a_tools_own_format_is_known(format):
    assert guess(SAMPLES[format][0]) == {"format": format}


@pytest.mark.parametrize("output", ["", "all 12 results match", "0.25 0.25\n" * 50, "{" * 999])
def test_output_without_figures_gives_nothing(output):
    assert guess(output) is None
