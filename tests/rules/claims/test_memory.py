import pytest

from rules.claims.read import read


def peaks(text):
    return [claim.ratio for claim in read(text) if claim.kind == "memory"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It uses 50% less memory.", [2]),
        ("Reduces peak memory by 20%.", [1.25]),
        ("Peak memory is 4x lower.", [4]),
        ("A 3x smaller memory footprint.", [3]),
        ("This halves peak memory.", [2]),
        ("It needs half the memory.", [2]),
        ("Saves 20% of GPU memory.", [1.25]),
        ("Peak memory goes from 12 GB to 8 GB (1.5x less, -33%).", [1.5]),
        ("VRAM: 2 GiB -> 512 MiB", [4]),
        ("Memory use is 300 MB, down from 600 MB.", [2]),
        ("Peak memory drops to 25%.", [4]),
        ("This leads to 20-50% memory savings.", [1.25, 2]),
        ("It takes 25% more memory.", [0.8]),
        ("It doubles the memory.", [0.5]),
        ("It is 2x faster and uses 20% less memory.", [1.25]),
        ("It is 2x faster, with no extra memory.", [1]),
        ("Memory usage is unchanged.", [1]),
        ("Write in place to reduce memory usage", [None]),
        ("Reduce memory\n\nIt takes 50% less memory.", [2]),
        ("| N | old memory | new memory | saving |\n|-|-|-|-|\n| 8 | 90 MB | 60 MB | 1.5x |", [1.5]),
        ("Peak memory (MB):\n\n| N | before | after |\n|-|-|-|\n| 8 | 90 | 30 |\n| 16 | 200 | 100 |", [3, 2]),
        ("| | main | PR |\n|-|-|-|\n| time | 3 ms | 2 ms |\n| memory | 4 GB | 1 GB |", [4]),
        ("| N | peak memory |\n|-|-|\n| 8 | 90 -> 30 MB |", [3]),
    ],
)
def test_ratio_of_peaks(text, expected):
    assert peaks(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "It uses 50% less shared memory.",
        "Cuts memory traffic by 50%.",
        "Memory bandwidth is 20% higher.",
        "The compiler's memory falls by 40% during the build.",
        "Host memory goes from 12 GB to 8 GB.",
        "The wheel goes from 120 MB to 80 MB.",
        "A follow-up will reduce memory by 50%.",
        "It does not reduce memory.",
        "Add memory-efficient attention",
        "Fix an out-of-memory error at 2x the batch size.",
        "Loading from memory once is 2x faster.",
    ],
)
def test_not_of_peak_memory(text):
    assert peaks(text) == []


def test_a_memory_claim_has_its_shape_gpu_and_baseline():
    (claim,) = read("Uses up to 50% less memory than PyTorch at M=4096 on H100.")
    assert (claim.dims, claim.hardware, claim.against, claim.over) == ({"M": 4096}, ("H100",), "other", "best")
