"""A few of many calls, and their names."""

import random
from dataclasses import replace

from runners.agent.record.calls import Array, Call
from runners.agent.record.choosing import pick, traits


def call(shape, reached=None, dtype="float32", **options):
    array = Array(shape, dtype, 4 * shape[0] * shape[1], weight=False, gradient=False, gpu=False, ends_at=0)
    return Call("id", "norm", "norm", options, [array], {}, "test.py", False, reached or {"f": True}, False, False)


def test_every_changed_function_gets_a_call_if_there_is_room_for_one_each():
    chance = random.Random(0)
    for _ in range(200):
        calls = [
            call(
                (chance.randint(1, 999), chance.choice([64, 100])),
                {chance.choice("fgh"): True},
                chance.choice(["float16", "float32"]),
                causal=chance.choice(["True", "False"]),
            )
            for _ in range(chance.randint(1, 30))
        ]
        chosen = pick(calls, 3, lambda each: traits(each, each.reached))
        assert {name for each in chosen for name in each.reached} == {name for each in calls for name in each.reached}


def test_the_edited_branch_and_a_claims_sizes_come_first_and_a_repeat_never():
    plain, repeat, claimed = (call(shape, {"f": False}) for shape in ((64, 64), (64, 64), (512, 4096)))
    branch = call((64, 64))
    chosen = pick([plain, repeat, claimed, branch], 4, lambda each: traits(each, each.reached, [(4096, 512)]))
    assert chosen == [branch, claimed]


def test_a_name_shows_only_the_options_that_tell_it_from_its_twins():
    calls = [call((8, 64), eps="1e-06", causal=causal) for causal in ("True", "False")]
    assert calls[0].name("forward", calls) == "norm, 8×64 fp32, causal=True"
    assert calls[0].grown(16).name("forward", calls) == "norm, 128×64 fp32"


def test_a_call_is_resized_to_a_claims_shape_only_if_it_then_has_that_shape():
    def at(shape, *sizes, **named):
        original = replace(call(shape), names={"M": shape[0], "N": shape[1]})
        moved = original.at([*named.items()] or [("", size) for size in sizes])
        return moved and moved.shape

    assert at((8, 33), 512, 64) == at((8, 33), n=64, m=512) == (512, 64)
    assert at((8, 8), 512, 64) is at((2, 2), 64, 64) is at((2, 2), m=64) is at((8, 33), k=64) is None
