import pytest

from infoant.core.stages import run_alone, run_together


def staged(name, stages, seen):
    for number in range(stages):
        seen.append(f"{name}{number}")
        yield
    return name


def test_each_stage_runs_for_all_values_before_the_next():
    seen = []
    runs = [staged(name, stages, seen) for name, stages in zip("abc", (3, 0, 2), strict=True)]
    assert run_together(runs) == ["a", "b", "c"]
    assert seen == ["a0", "c0", "a1", "c1", "a2"]


def test_one_value_alone_runs_to_its_end():
    seen = []
    assert (run_alone(staged("a", 2, seen)), seen) == ("a", ["a0", "a1"])


def test_an_error_in_a_stage_is_raised():
    with pytest.raises(TypeError):
        run_together([staged("a", 2, []), staged("b", None, [])])
