"""The card, the shape, the dtype and the baseline."""

import pytest

from rules.claims.claim import Knob
from rules.claims.read import read


@pytest.mark.parametrize(
    "card",
    [
        *("H100", "H100 PCIe", "A100-SXM4-80GB", "GH200", "B300", "GB10", "L40S", "L4", "A10G", "T4", "V100", "H20"),
        *("RTX 4090", "rtx 5070 ti", "RTX PRO 6000", "RTX A6000", "RTX 6000 Ada", "4090", "DGX Spark", "Hopper"),
        *("MI300X", "MI250", "MI355X", "RX 7900 XTX", "Radeon 890M", "sm_90a", "SM120", "gfx942", "gfx90a", "gfx1201"),
        *("R200", "VR300", "B400", "RTX 7090", "MI450X", "MI500", "RX 10070 XT", "sm_150", "gfx1310"),
    ],
)
def test_cards_are_read_by_pattern(card):
    assert read(f"2x faster on {card}.")[0].hardware == (card,)


@pytest.mark.parametrize(
    ("text", "cards"),
    [
        ("1.2x faster on H100 and 1.5x faster on B200.", [("H100",), ("B200",)]),
        ("H100: 1.2x faster, MI300X: 1.5x faster", [("H100",), ("MI300X",)]),
        ("1.2x faster on both A100 and H100.", [("A100", "H100")]),
        ("Tune for MI355X (gfx950)\n\nIt is 2x faster on gfx950.", [("gfx950", "MI355X")]),
        ("It is 2x faster on sm_90.\n\nMeasured on B200 (sm_100).", [("sm_90",)]),
        ("It is 2x faster on gfx1250.\n\nI ran gfx942 and gfx1250 and one MI355X.", [("gfx1250",)]),
        ("2x faster on M3 Ultra and on M4.", [("M3 Ultra", "M4")]),
        ("Tune for SM120\n\nSM90 keeps its tile.\n\nIt is 2x faster.", [("SM120",)]),
        ("2x faster on 8xH100.", [("H100",)]),
        ("2x faster.\n\n- Hardware: H200", [("H200",)]),
        ("| | |\n|-|-|\n| GPU | NVIDIA H200 |\n| CUDA | 12.9 |\n\n2x faster.", [("H200",)]),
        ("Supports A100 and B200.\n\nMeasured on an L4.\n\n2x faster.", [("L4",)]),
        ("2x faster, measured on H100; not tested on A100.", [("H100",)]),
        ("## A100\n\n2x faster.\n\n## H100\n\n3x faster.", [("A100",), ("H100",)]),
        ("Scan: 2x faster\n\nIt is 2x faster on H100.", [("H100",), ("H100",)]),
        ("2x faster.\n\n3x faster on B200.", [(), ("B200",)]),
        ("2x faster.\n<!-- Hardware: A100 -->", [()]),
        ("2x faster with L2 flushed, at N=4090.", [()]),
    ],
)
def test_each_claim_gets_its_own_card(text, cards):
    assert [claim.hardware for claim in read(text)] == cards


@pytest.mark.parametrize(
    ("text", "shape", "dims", "sizes"),
    [
        ("2x faster at M=512, N=64.", "M=512 N=64", {"M": 512, "N": 64}, ()),
        ("2x faster at M=N=2k with num_warps=8.", "M=2048 N=2048", {"M": 2048, "N": 2048}, ()),
        ("2x faster at batch size 16.", "batch_size=16", {"batch_size": 16}, ()),
        ("2x faster on 512x64x128.", "512x64x128", {}, (512, 64, 128)),
        ("2x faster on 4096^3.", "4096^3", {}, (4096, 4096, 4096)),
        ("2x faster for shape (8, 1024).", "(8, 1024)", {}, (8, 1024)),
        ("2x faster on long rows.", "long rows", {}, ()),
        ("A 128x64 tile is 2x faster.", None, {}, ()),
        ("Timed at K=64:\n- M=8: 2x faster", "M=8", {"K": 64, "M": 8}, ()),
        ("Results:\n- gelu: 30 us -> 20 us", "gelu", {}, ()),
        ("Results:\n- Kernel latency: 30 us -> 20 us", None, {}, ()),
    ],
)
def test_shape(text, shape, dims, sizes):
    (claim,) = read(text)
    assert (claim.shape, claim.dims, claim.sizes) == (shape, dims, sizes)


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("| pass | H | speedup |\n|-|-|-|\n| Forward | 64 | 2x |\n| Backward | 64 | 3x |", ["Forward", "Backward"]),
        ("| stages | N | speedup |\n|-|-|-|\n| 2 | 64 | 2x |\n| 3 | 64 | 3x |", ["stages=2", "stages=3"]),
        ("| GPU | shape | speedup |\n|-|-|-|\n| H100 | 8x64 bf16 (ragged) | 2x |", [None]),
        ("Results:\n- gelu N=64: 30 us -> 20 us", ["gelu"]),
        ("## Forward\n\n2x faster.\n\n## Backward\n\n2x faster.", ["forward", "backward"]),
        ("The backward pass is 2x faster.", [None]),
        ("Speedups: relu 64x64 +5%, gelu 64x64 +9%.", ["relu", "gelu"]),
        ("Tune the matmul\n\nA cheaper sigmoid gains 9% on the fused SiLU epilogue.", ["SiLU"]),
        ("Tune the matmul\n\nIt is 2x faster for the split kernel and 3x for the dense kernel.", ["split", "dense"]),
        ("Tune rms_norm\n\nIt is 2x faster on the RMSNorm kernel.", [None]),
        ("Tune the matmul\n\nIt is 2x faster on the hot path.", [None]),
    ],
)
def test_part(text, parts):
    assert [claim.part for claim in read(text)] == parts


def test_indented_lines_with_labels_are_not_one_wrapped_sentence():
    claims = read("Speedups:\n  short (B=8): ring 1.5x, tree 1.2x\n  long (B=16): ring 2.5x, tree 2.2x")
    assert [claim.dims for claim in claims] == [{"B": 8}, {"B": 8}, {"B": 16}, {"B": 16}]


def test_a_ratio_in_brackets_is_of_the_shape_before_it():
    claims = read("Speedups: N=64 200 TFLOPS (1.3x) N=128 300 TFLOPS (1.6x)")
    assert [(claim.ratio, claim.dims) for claim in claims] == [(1.3, {"N": 64}), (1.6, {"N": 128})]


def test_each_figure_of_a_sentence_has_its_own_shape_and_dtype():
    claims = read("1.2x faster at M=8 in bf16, 1.5x faster at M=16 in fp8; 1.1x faster overall.")
    assert [(c.dims, c.dtype) for c in claims] == [({"M": 8}, "bf16"), ({"M": 16}, "fp8"), ({}, None)]


@pytest.mark.parametrize(
    ("text", "against", "baseline"),
    [
        ("2x faster.", "parent", None),
        ("2x faster than main.", "parent", "main"),
        ("2x faster than the old Triton kernel.", "parent", "old Triton kernel"),
        ("2x faster than before on H100.", "parent", "before"),
        ("2x faster over 20 shapes.", "parent", None),
        ("2x faster than cuBLAS at M=8.", "other", "cuBLAS"),
        ("2x faster vs. torch.compile.", "other", "torch.compile"),
        ("2x faster than SomeNewLib.", "other", "SomeNewLib"),
        ("Compared with FlashAttention-2, it is 2x faster.", "other", "FlashAttention-2"),
        ("20 us vs 30 us for cuDNN.", "other", "cuDNN"),
        ("Speedup vs PyTorch:\n- 2x at M=8", "other", "PyTorch"),
        ("cuBLAS is 2x slower.", "other", "cuBLAS"),
        ("We see a 10% win of the wide tile over the default tile.", "other", "default tile"),
        ("2x faster than #412.", "other", "#412"),
        ("2x faster than the scalar path.", "other", "scalar path"),
        ("A 2x speedup over the all-gather kernel.", "other", "all-gather kernel"),
        ("A 2x speedup over BF16 GEMM.", "other", "BF16 GEMM"),
        ("2x faster than the loop that it replaces.", "parent", "loop"),
        ("2x faster than fa3b9c1d.", "parent", "fa3b9c1d"),
        ("30 us -> 20 us, matching cuBLAS.", "parent", None),
        ("2x faster, checked against torch.sum.", "parent", None),
        ("N=8: 30 us -> 20 us", "parent", None),
    ],
)
def test_baseline(text, against, baseline):
    (claim,) = read(text)
    assert (claim.against, claim.baseline) == (against, baseline)


@pytest.mark.parametrize("dash", ["--", "—"])
def test_a_dash_ends_the_words_about_a_figure(dash):
    claims = read(f"At least 1.1x faster than cuBLAS {dash} M=8 1.5x, M=16 1.2x.")
    assert [(claim.against, claim.dims) for claim in claims] == [("other", dims) for dims in ({}, {"M": 8}, {"M": 16})]


@pytest.mark.parametrize(
    ("text", "knob"),
    [
        ("USE_TMA=1 is 2x faster than USE_TMA=0.", Knob("USE_TMA", "0", "1")),
        ("With `USE_TMA=1` it is 2x faster.", Knob("USE_TMA", None, "1")),
        ("Passing --split-k makes it 2x faster.", Knob("--split-k", None, "")),
        ("UNROLL=2 -> 4 is 10% faster.", Knob("UNROLL", "2", "4")),
        ("USE_TMA on vs off: 20 us vs 30 us.", Knob("USE_TMA", "0", "1")),
        ("USE_TMA=0: 30 us\nUSE_TMA=1: 20 us", Knob("USE_TMA", "0", "1")),
        ("| N | WAVES=2 | WAVES=4 |\n|-|-|-|\n| 64 | 30 us | 20 us |", Knob("WAVES", "2", "4")),
        ("Adds LIB_GEMV_WAVES. WAVES=4 wins 7/7 runs against WAVES=2.", Knob("LIB_GEMV_WAVES", "2", "4")),
        ("2x faster at M=8 than at M=16.", None),
        ("2x faster (run with CUDA_VISIBLE_DEVICES=1).", None),
    ],
)
def test_knob(text, knob):
    (claim,) = read(text)
    assert (claim.knob, claim.against == "knob") == (knob, knob is not None)


def test_a_baseline_holds_for_the_rest_of_its_list():
    claims = read("2x faster than cuBLAS at M=8, 3x at M=16, and 1.2x faster overall.")
    assert [claim.against for claim in claims] == ["other", "other", "parent"]


def test_a_predicted_time_is_another_metric():
    (claim,) = read("The predicted time drops from 900 ns to 600 ns.")
    assert (claim.ratio, claim.metric) == (1.5, "predicted time")


@pytest.mark.parametrize(
    ("text", "clocks"),
    [
        ("It is 2x faster.", [None]),
        ("Cuts launch overhead by 50%.", ["host"]),
        ("Host time goes from 30 us to 20 us.", ["host"]),
        ("Reduce Python overhead", ["host"]),
        ("Kernel time drops by 20%.", ["gpu"]),
        ("GPU time drops by 20%, and CPU overhead by 50%.", ["gpu", "host"]),
        ("Host latency:\n\n| N | before | after |\n|-|-|-|\n| 8 | 3 us | 2 us |", ["host"]),
    ],
)
def test_the_clock_that_a_claim_names(text, clocks):
    assert [claim.clock for claim in read(text)] == clocks


def test_the_clock_is_no_part_of_an_id():
    assert read("Kernel time drops by 20%.")[0].id == "C-c25589c9"


def table(before):
    return f"| M | before (us) | after (us) |\n|-|-|-|\n| 64 | {before} | 10 |"


@pytest.mark.parametrize(
    "layout",
    [
        "Measured on H100 and B200.\n\n## H100\n\n### fp16\n\n{}\n\n## B200\n\n### fp16\n\n{}",
        "Results on H100 and B200:\n\n**H100**\n{}\n\n**B200**\n{}",
        "I benchmarked on H100 and B200. First the H100.\n\n{}\n\nAnd the B200.\n\n{}",
        "Benchmarked on H100.\n\n{}\n\n## B200\n\n### Larger batches\n\n{}",
        "{}\n\nMeasured on H100.\n\n{}\n\nMeasured on B200.",
        "{}\n*H100*\n\n{}\n*B200*",
        "Tested on H100 and B200.\n\n```\nDevice 0: NVIDIA H100\n{}\n```\n\n```\nDevice 0: NVIDIA B200\n{}\n```",
        "Tested on H100 and B200.\n\n| M | before (us) | after (us) |\n|-|-|-|\n"
        "| H100 | | |\n| 64 | 20 | 10 |\n| B200 | | |\n| 64 | 30 | 10 |",
    ],
)
def test_each_table_gets_its_own_gpu(layout):
    claims = read("Widen the tile\n\n" + layout.format(table(20), table(30)))
    assert [(claim.ratio, claim.hardware) for claim in claims] == [(2, ("H100",)), (3, ("B200",))]
