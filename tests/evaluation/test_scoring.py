import runpy
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_curve

from gaitjax.errors import GaitjaxError
from gaitjax.evaluation import metrics
from gaitjax.evaluation.protocols import PROTOCOLS
from gaitjax.evaluation.scoring import score

CASIA_B = PROTOCOLS["74/50"]


@pytest.fixture
def on_a_line(labels_of):
    """Scores walks that are given as {name: position}."""

    def scored(positions, protocol=CASIA_B, **changes):
        labels = replace(labels_of(list(positions)), **changes)
        return score(np.array(list(positions.values()), float)[:, None], labels, protocol)

    return scored


def test_every_cell_of_gaitgraphs_evaluator(shared, labels_of):
    reference = np.load(shared / "reference/evaluator_pytorch.npz")
    results = score(reference["embedding"], labels_of(reference["name"]), CASIA_B)
    ours = [results[probes]["per_view"] for probes in ("nm", "bg", "cl")]
    np.testing.assert_allclose(ours, reference["rank1_percent"], atol=1e-3)

    independent = runpy.run_path(str(shared / "tools/score.py"))["score"]
    for probes, means in independent(reference["name"], reference["embedding"]).items():
        assert {key: results[probes][key] for key in means} == pytest.approx(means, abs=0.0051)


def test_a_table_worked_out_by_hand(on_a_line):
    gallery = {"075-nm-01-000": 0, "076-nm-01-000": 10, "075-nm-01-090": 0, "076-nm-01-090": 3}
    probes = {"075-nm-05-000": 2, "076-nm-05-000": 9, "075-nm-05-090": 6, "076-nm-05-090": 4}
    results = on_a_line(gallery | probes)
    assert set(results) == {"nm", "notes"}
    nm = results["nm"]
    assert nm["table"] == [[100, 0], [50, 50]]
    assert (nm["cross_view"], nm["same_view"], nm["per_view"]) == (25, 75, [50, 0])
    assert (nm["rank5"], nm["map"]) == (100, 62.5)
    assert nm["per_person"] == {
        "people": ["075", "076"],
        "cross_view": {"hits": [0, 1], "trials": [2, 2]},
        "same_view": {"hits": [1, 2], "trials": [2, 2]},
    }


@given(seed=st.integers(0, 10_000), people=st.integers(2, 6), walks=st.integers(1, 4))
def test_rank5_map_and_eer_agree_with_scikit_learn(labels_of, seed, people, walks):
    ids = range(75, 75 + people)
    gallery = [f"{p:03d}-nm-{w:02d}-000" for p in ids for w in range(1, walks + 1)]
    labels = labels_of(gallery + [f"{p:03d}-bg-{w:02d}-090" for p in ids for w in (1, 2)])
    x = (
        np.random.default_rng(seed).normal(size=(len(labels), 3))
        + labels.person.astype(int)[:, None] / 3
    )
    ours = score(x, labels, CASIA_B)["bg"]

    distance = np.linalg.norm(x[len(gallery) :, None] - x[: len(gallery)], axis=-1)
    same = labels.person[len(gallery) :, None] == labels.person[: len(gallery)]
    precisions = [average_precision_score(s, -d) for s, d in zip(same, distance, strict=True)]
    top5 = np.take_along_axis(same, distance.argsort(1)[:, :5], 1).any(1)
    false_accept, accept, _ = roc_curve(same.ravel(), -distance.ravel(), drop_intermediate=False)
    wanted = [np.mean(precisions), top5.mean(), np.maximum(false_accept, 1 - accept).min()]
    assert [ours["map"], ours["rank5"], ours["eer"]] == pytest.approx(
        100 * np.array(wanted), abs=1e-3
    )


def test_scoring_in_blocks_changes_no_rank(labels_of, monkeypatch):
    labels = labels_of(
        [f"{p}-nm-0{w}-0{v}" for p in range(75, 135) for w in (1, 2, 5, 6) for v in (1, 2)]
    )
    x = np.random.default_rng(0).normal(size=(len(labels), 2)) + labels.person.astype(int)[:, None]
    whole = score(x, labels, CASIA_B)["nm"]
    monkeypatch.setattr(metrics, "_BLOCK_PAIRS", 1000)
    monkeypatch.setattr(metrics, "MAX_IMPOSTOR_PAIRS", 20_000)
    blocks = score(x, labels, CASIA_B)["nm"]
    assert [blocks[key] for key in ("table", "cmc", "map")] == [
        whole[key] for key in ("table", "cmc", "map")
    ]
    assert blocks["eer"] == pytest.approx(whole["eer"], abs=0.5)


def test_collapsed_embeddings_score_nothing(on_a_line):
    names = [f"{p:03d}-nm-{w:02d}-000" for p in (75, 76, 77) for w in (1, 5)]
    assert on_a_line(dict.fromkeys(names, 1))["nm"]["same_view"] == 0


def test_a_person_without_a_gallery_walk_in_one_view_misses_there_and_it_is_said(on_a_line):
    gallery = {"075-nm-01-000": 0, "076-nm-01-000": 10, "075-nm-01-090": 0}
    results = on_a_line(gallery | {"075-nm-05-000": 1, "076-nm-05-000": 9})
    assert results["nm"]["table"] == [[100], [50]]
    assert "no gallery walk in that view" in results["notes"][0]


def test_a_probe_that_is_a_gallery_recording_is_left_out(on_a_line):
    walks = {"075-nm-01-000": 0, "076-nm-01-000": 10, "075-nm-05-000": 0, "076-nm-05-000": 1}
    results = on_a_line(walks, content=np.array(["a", "b", "a", "c"]))
    assert (results["nm"]["probes"], results["nm"]["same_view"]) == (1, 0)
    assert "075-nm-05-000" in results["notes"][0]


def test_short_walks_are_scored_unless_the_protocol_says_otherwise(on_a_line):
    walks = {"075-nm-01-000": 0, "076-nm-01-000": 10, "075-nm-05-000": 1, "076-nm-05-000": 2}
    frames = np.array([61, 100, 61, 60])
    assert on_a_line(walks, frame_count=frames)["nm"]["same_view"] == 50
    assert (
        on_a_line(walks, PROTOCOLS["74/50-gaitgraph"], frame_count=frames)["nm"]["same_view"] == 100
    )


def test_training_subjects_are_in_neither_gallery_nor_probes(on_a_line):
    walks = {"074-nm-01-000": 1, "074-nm-05-000": 9, "075-nm-01-000": 0, "075-nm-05-000": 1}
    nm = on_a_line(walks)["nm"]
    assert (nm["probes"], nm["same_view"], nm["cross_view"]) == (1, 100, None)


@pytest.mark.parametrize(
    ("walks", "message"),
    [
        ({"001-nm-01-000": 0, "001-nm-05-000": 0}, "no test subjects"),
        ({"075-nm-05-000": 0}, "no gallery walks"),
        ({"075-nm-01-000": 0}, "no probes"),
        ({"075-nm-01-000": 0, "075-nm-05-000": np.nan}, "075-nm-05-000 is not finite"),
    ],
)
def test_what_cannot_be_scored_is_named(on_a_line, walks, message):
    with pytest.raises(GaitjaxError, match=message):
        on_a_line(walks)
