from infoant.core.fair_queue import BACKGROUND, FairQueue


def filled(**groups):
    queue = FairQueue()
    for group, owners in groups.items():
        for owner in owners:
            queue.push(owner, owner, (group,))
    return queue


def drained(queue, skipping=""):
    return "".join(iter(lambda: queue.pop(skipping.__contains__), None))


def test_groups_take_turns_and_their_owners_do_within_them():
    assert drained(filled(one="aabbc", two="xxx")) == "axbxcxab"


def test_an_owner_that_is_skipped_keeps_its_values_and_its_turn():
    queue = filled(one="aab", two="x")
    assert (drained(queue, "a"), queue.has_next("a".__contains__), drained(queue)) == (
        "bx",
        False,
        "aa",
    )


def test_owners_can_be_taken_out():
    queue = filled(one="ab", two="xy")
    queue.discard("a")
    assert (queue.remove("x".__eq__), len(queue), sorted(drained(queue))) == (["x"], 2, ["b", "y"])


def test_the_background_gets_one_turn_in_sixteen_until_it_is_alone():
    queue = FairQueue()
    for _ in range(30):
        queue.push("retry", "late", (BACKGROUND,))
        queue.push("job", "now", ("master",))
    assert [queue.pop() for _ in range(60)] == (["now"] * 15 + ["late"]) * 2 + ["late"] * 28
