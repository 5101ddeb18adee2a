import pytest
from pytest import approx

from runners.formats.figure import FailedRow, OutputError
from tests.support.outputs import CSV, CSV_SETTINGS, CUTLASS, LOG, LOG_PATTERN, TRITON, reading, values

CSV_VALUES = {"kernel=add n=1024": 1.5e-3, "kernel=add n=4096": 1.23425, "kernel=scan n=1024": 0.75e-3}


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        CSV.replace(",", ";").replace(".", ","),
        CSV.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
        CSV.replace(",", "\t"),
        CSV.replace(",", " , "),
        CSV.replace("1234.25", '"1,234.25"'),
        CSV.replace("1.5", "1500 us"),
        CSV.replace("1024", "1024.0"),
        CSV.replace("kernel,n,time_ms", "Kernel,N,Time MS"),
        CSV.replace("\n", ",,\n"),
        "# " + CSV,
        "Results, run 1\n\n" + CSV.replace("scan", ",,\nkernel,n,time_ms\nscan") + "done, all good, bye\n",
        CSV + "average,,412.2\n,,1236.5\n",
        "| kernel | n | time_ms |\n|-|-:|-:|\n| add | 1024 | 1.5 |\n| add | 4096 | 1234.25 |\n| scan | 1024 | .75 |",
    ],
)
def test_csv_as_people_write_it(text):
    assert values(text, "csv", **CSV_SETTINGS) == approx(CSV_VALUES)


def test_csv_rows_carry_their_keys():
    assert reading(CSV, "csv", **CSV_SETTINGS).results["kernel=add n=4096"].shape == {"kernel": "add", "n": 4096}


def test_a_kernel_called_mean_is_no_summary():
    assert "kernel=mean n=1024" in values(CSV.replace("scan", "mean"), "csv", **CSV_SETTINGS)


def test_csv_without_keys_never_merges_rows():
    assert list(values("n,ms\n1,2.0\n2,3.0\n", "csv", column="ms")) == ["n=1", "n=2"]
    with pytest.raises(OutputError, match="in `keys`"):
        reading(CSV, "csv", column="time_ms")


def test_csv_garbage_in_the_column_is_named():
    with pytest.raises(OutputError, match="`oops` stands where a figure should"):
        reading(CSV.replace("1.5", "oops"), "csv", **CSV_SETTINGS)


def test_cutlass_heeds_the_disposition_and_leaves_other_libraries_out():
    found = reading(CUTLASS, "cutlass")
    assert {name: result.value for name, result in found.results.items()} == approx(
        {"sgemm_a m=64 n=32 k=16 split_k_slices=1": 0.25e-3, "sgemm_a m=64 n=32 k=16 split_k_slices=2": 0.5e-3}
    )
    assert found.failures == (FailedRow("sgemm_b m=64 n=32 k=16", "incorrect, with status success", incorrect=True),)
    assert found.skipped == ("sgemm_c m=64 n=32 k=16",)


def test_triton_table_with_spaces_in_its_headings():
    result = reading(TRITON, "triton", column="fused fp16").results["layer-norm M=4096 N=65536"]
    assert (result.value, result.unit, result.better) == (2565.12, "GB/s", "higher")
    assert result.shape == {"M": 4096, "N": 65536}
    assert reading(TRITON, "triton", column="Torch (eager)").skipped == ("layer-norm M=4096 N=65536",)


@pytest.mark.parametrize("column", [None, "Fuse"])
def test_triton_provider_is_never_guessed(column):
    with pytest.raises(OutputError, match=r"one of: Fused FP16 \(GB/s\), Torch"):
        reading(TRITON, "triton", column=column)


def test_triton_table_out_of_line_whose_provider_is_called_triton():
    text = "softmax:\n        N  Torch (GB/s)  Triton (GB/s)\n0   256.0  30.1  10.5\n1   512.0  31.0  110.7\n"
    assert values(text, "triton") == approx({"softmax N=256": 10.5, "softmax N=512": 110.7})


def test_triton_saved_file_with_one_provider():
    text = 'dtype,shape,Fused (Time (ms))\nfp16,"(1, 2)",0.012000\nbf16,"(8, 4)",\n'
    assert values(text, "triton") == approx({"dtype=fp16 shape=(1, 2)": 12e-6})


def test_older_triton_gives_no_unit():
    text = "M,N,cuBLAS,Triton\n256.000000,64.000000,4.100000,3.900000\n"
    assert values(text, "triton", column="Triton", unit="TFLOPS") == {"M=256 N=64": 3.9}
    with pytest.raises(OutputError, match="set `unit` or `better`"):
        reading(text, "triton", column="Triton")


def test_triton_table_that_pandas_shortened_is_refused():
    text = "add:\n       N  Triton\n0    1.0     2.5\n..   ...     ...\n99   9.0     7.5\n"
    with pytest.raises(OutputError, match="save_path"):
        reading(text, "triton", unit="ms")


def test_pattern_groups_give_name_shape_and_unit():
    results = reading(LOG, "pattern", pattern=LOG_PATTERN).results
    assert {name: (result.value, result.shape) for name, result in results.items()} == {
        "rope n=64": (approx(12.5e-6), {"n": 64}),
        "rope n=128": (approx(1.25e-3), {"n": 128}),
    }


def test_repeats_of_a_row_give_their_median():
    log = "step: 1,200 tok/s\nstep: 990.5 tok/s\nstep: 1,010 tok/s.\n"
    assert values(log, "pattern", pattern=r"step: (?P<value>\S+)", unit="tok/s") == {"result": 1010}


def test_a_kernel_called_mean_is_no_summary_but_a_closing_total_is():
    text = "kernel,n,ms\nmean,,1\nmax,8,2\nmean,8,3\nTotal,16,6\nAverage,,2\n"
    found = values(text, "csv", column="ms", keys=("kernel", "n"))
    assert list(found) == ["kernel=mean n=", "kernel=max n=8", "kernel=mean n=8"]


def test_padding_at_the_end_of_a_line_changes_nothing():
    assert values("a: 2 ms  \n", "pattern", pattern=r"^a: (?P<value>\d+) ms$", unit="ms") == {"result": 0.002}


def test_an_old_tritons_provider_may_have_brackets_of_its_own():
    text = "N,cuBLAS,Triton,Torch (eager)\n2.56E+02,1.5,2.5,3.5\n"
    assert values(text, "triton", column="Triton", unit="s") == {"N=256": 2.5}


def test_a_triton_table_that_does_not_start_with_its_sizes_needs_keys():
    text = "Triton (s),N\n1.5,8\n2.5,16\n"
    with pytest.raises(OutputError, match="list those in `keys`"):
        values(text, "triton", column="Triton")
    assert values(text, "triton", column="Triton", keys=("N",)) == {"N=8": 1.5, "N=16": 2.5}


def test_an_endless_table_is_refused_before_it_is_parsed():
    with pytest.raises(OutputError, match="more than 100000 lines"):
        values("n,ms\n" + "1,2\n" * 100_000, "csv", column="ms")
