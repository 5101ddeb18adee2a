import pytest

from runners.card import Card

CARDS = {
    "h100": Card("NVIDIA H100 80GB HBM3", "sm_90"),
    "h100-pcie": Card("NVIDIA H100 PCIe", "sm_90"),
    "h100-nvl": Card("NVIDIA H100 NVL", "sm_90"),
    "h200": Card("NVIDIA H200", "sm_90"),
    "gh200": Card("NVIDIA GH200 480GB", "sm_90"),
    "b200": Card("NVIDIA B200", "sm_100"),
    "gb10": Card("NVIDIA GB10", "sm_121"),
    "a100": Card("NVIDIA A100-SXM4-80GB", "sm_80"),
    "a100-pcie": Card("NVIDIA A100-PCIE-40GB", "sm_80"),
    "a10": Card("NVIDIA A10", "sm_86"),
    "a10g": Card("NVIDIA A10G", "sm_86"),
    "a6000": Card("NVIDIA RTX A6000", "sm_86"),
    "l4": Card("NVIDIA L4", "sm_89"),
    "l40s": Card("NVIDIA L40S", "sm_89"),
    "4090": Card("NVIDIA GeForce RTX 4090", "sm_89"),
    "4090-laptop": Card("NVIDIA GeForce RTX 4090 Laptop GPU", "sm_89"),
    "6000-ada": Card("NVIDIA RTX 6000 Ada Generation", "sm_89"),
    "pro-6000": Card("NVIDIA RTX PRO 6000 Blackwell Server Edition", "sm_120"),
    "5070-ti": Card("NVIDIA GeForce RTX 5070 Ti", "sm_120"),
    "t4": Card("Tesla T4", "sm_75"),
    "mi300x": Card("AMD Instinct MI300X", "gfx942"),
    "mi250": Card("AMD Instinct MI250X/MI250", "gfx90a"),
    "7900xtx": Card("Radeon RX 7900 XTX", "gfx1100"),
    "xeon": Card("Intel(R) Xeon(R) Platinum 8470", "cpu"),
    "epyc": Card("AMD EPYC 7402P 24-Core Processor", "cpu"),
}
HOPPER = "h100 h100-pcie h100-nvl h200 gh200"
MEANINGS = {
    "h100": [
        "H100",
        "h100",
        "H100s",
        "H100 SXM",
        "H100-SXM5-80GB",
        "H100SXM",
        "NVIDIA H100 80GB HBM3",
        "8xH100",
        "1× H100 GPU",
        "DGX H100",
        "H100 (sm_90)",
        "H100 80 GB",
        "an H100 x8",
        "NVIDIA® H100 Tensor Core GPU",
    ],
    "h100-pcie": ["H100 PCIe", "H100-PCIE-80GB", "H100 PCI-e"],
    "h100-nvl": ["H100 NVL"],
    "h200": ["H200", "H200 SXM 141GB"],
    "gh200": ["GH200", "Grace Hopper"],
    HOPPER: ["sm_90", "sm90a", "SM90", "sm_90a", "SM 9.0", "compute capability 9.0", "Hopper", "NVIDIA Hopper GPUs"],
    "b200": ["B200", "sm_100a", "Blackwell B200"],
    "gb10": ["GB10", "DGX Spark"],
    "b200 gb10 pro-6000 5070-ti": ["Blackwell"],
    "a100 a100-pcie": ["A100", "sm_80"],
    "a100": ["A100 80GB", "A100-80G", "A100 SXM"],
    "a10": ["A10"],
    "a10g": ["A10G"],
    "a6000": ["RTX A6000", "A6000"],
    "l4": ["L4"],
    "l40s": ["L40S", "L40s"],
    "4090": ["RTX 4090", "RTX4090", "4090", "GeForce RTX 4090 24GB"],
    "4090-laptop": ["RTX 4090 Laptop", "4090 mobile"],
    "6000-ada": ["RTX 6000 Ada"],
    "pro-6000": ["RTX PRO 6000"],
    "5070-ti": ["RTX 5070 Ti", "5070TI"],
    "t4": ["T4", "Turing"],
    "mi300x": ["MI300X", "MI300", "AMD MI-300X", "gfx942", "gfx942:sramecc+:xnack-", "CDNA 3"],
    "mi250": ["MI250", "MI250X", "gfx90a"],
    "7900xtx": ["gfx1100", "RX 7900 XTX", "7900XTX", "RDNA3"],
    "mi300x mi250 7900xtx": ["AMD", "AMD GPU", "ROCm"],
    "xeon epyc": ["CPU", "cpu"],
    "epyc": ["AMD EPYC"],
    "": ["", "the", "H20", "H10", "GB200", "L40", "RTX 5070", "RTX 6000", "7900 XT", "MI300A", "sm_9", "TPU v7", "M2"],
}


@pytest.mark.parametrize(("written", "meant"), [(text, meant) for meant, texts in MEANINGS.items() for text in texts])
def test_a_name_matches_the_cards_that_are_meant_and_no_other(written, meant):
    assert {key for key, card in CARDS.items() if card.matches(written)} == set(meant.split())


@pytest.mark.parametrize("card", CARDS.values(), ids=CARDS)
def test_a_card_matches_its_own_name_and_architecture(card):
    assert card.matches(card.name)
    assert card.matches(card.arch)


@pytest.mark.parametrize("key", [key for key, card in CARDS.items() if card.is_gpu])
def test_a_card_known_only_by_name_gets_its_architecture(key):
    assert Card.named(CARDS[key].name) == CARDS[key]


def test_an_unknown_card_is_still_a_gpu_of_that_name():
    card = Card.named("NVIDIA X900")
    assert card.is_gpu and card.matches("X900") and not card.matches("sm_90")


def test_a_stated_name_corrects_only_one_that_tells_no_known_model():
    generic, integrated = Card("AMD Radeon Graphics", "gfx942"), Card("gfx1036", "gfx1036")
    assert generic.is_generic and integrated.is_generic and not any(card.is_generic for card in CARDS.values())
    assert generic.corrected("MI325X") == Card("MI325X", "gfx942")
    assert [card.corrected("MI325X") for card in (integrated, *CARDS.values())] == [integrated, *CARDS.values()]
