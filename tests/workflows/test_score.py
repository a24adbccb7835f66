import json
import runpy

import numpy as np
import pytest

import gaitjax
from gaitjax.cli import main

NAMES = ["075-nm-01-000", "076-nm-01-000", "075-nm-05-090"]


def scored(tmp_path, name=NAMES, embedding=((0,), (3,), (1,)), protocol=None):
    np.savez(tmp_path / "e.npz", name=name, embedding=embedding)
    return gaitjax.score(tmp_path / "e.npz", protocol)


def test_it_equals_the_independent_scorer(shared, capsys):
    file = shared / "reference/evaluator_pytorch.npz"
    assert main(["score", str(file), "--json"]) == 0
    ours, stored = json.loads(capsys.readouterr().out), np.load(file)
    theirs = runpy.run_path(str(shared / "tools/score.py"))["score"](
        stored["name"], stored["embedding"]
    )
    for probes in ("nm", "bg", "cl"):
        for rate in ("cross_view", "same_view"):
            assert ours[probes][rate] == pytest.approx(theirs[probes][rate], abs=0.005)


@pytest.mark.parametrize(
    "spelling",
    [
        str,
        str.encode,
        str.upper,
        "./{}.png".format,
        lambda name: f"data\\{name[:3]}\\{name[4:9]}\\{name[10:]}",
    ],
)
def test_names_as_other_programs_write_them(spelling, tmp_path):
    assert scored(tmp_path, [*map(spelling, NAMES)])["nm"]["cross_view"] == 100


def test_parts_are_ranked_by_their_mean_distance(tmp_path):
    # By parts, 075 is at (0 + 5) / 2 and 076 at (3 + 3) / 2. As one vector, 076 is the nearer.
    parts = np.array([[[0], [5]], [[3], [3]], [[0], [0]]])
    assert scored(tmp_path, embedding=parts)["nm"]["cross_view"] == 100
    assert scored(tmp_path, embedding=parts[..., 0])["nm"]["cross_view"] == 0


def test_people_with_names(tmp_path):
    results = scored(tmp_path, ["Ann-Lee-nm-01-090", "Bob-nm-01-090", "Ann-Lee-bg-01-090"])
    assert (
        results["bg"]["per_person"]["people"] == ["Ann-Lee"] and results["bg"]["same_view"] == 100
    )


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"name": [*NAMES[:2], "walk7"]}, "'walk7' is not like 075-nm-01-090"),
        ({"name": [*NAMES[:2], NAMES[0]]}, "2 rows for 075-nm-01-000"),
        ({"name": [1, 2, 3]}, "must be a list of texts"),
        ({"name": np.array(NAMES, object)}, "not a plain .npz"),
        ({"embedding": np.ones((5, 3))}, r"give numbers as \(3, features\)"),
        ({"embedding": [[0], [np.nan], [1]]}, "076-nm-01-000 is not finite"),
        ({"protocol": "74/50-gaitgraph"}, "does not say which"),
    ],
)
def test_what_cannot_be_scored_is_refused(arrays, message, tmp_path):
    with pytest.raises(gaitjax.GaitjaxError, match=message):
        scored(tmp_path, **arrays)
