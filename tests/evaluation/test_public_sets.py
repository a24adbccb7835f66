"""The protocols of OU-MVLP, Gait3D, GREW, CCPG and SUSTech1K, against OpenGait's evaluators."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gaitjax
from gaitjax import GaitjaxError
from gaitjax.evaluation.choosing import stated_protocol
from gaitjax.evaluation.protocols import PROTOCOLS, Protocol, among
from gaitjax.evaluation.scoring import score


@pytest.fixture
def scored(shared, tmp_path):
    arrays = np.load(shared / "reference/protocols_opengait.npz")
    reference = json.loads((shared / "reference/protocols_opengait.json").read_text())

    def results(name, protocol=None):
        file = tmp_path / "made_up.npz"
        np.savez(file, name=arrays[f"{name}/name"], embedding=arrays[f"{name}/embedding"])
        return gaitjax.score(file, protocol), pytest.approx(reference[name], abs=0.01)

    results.arrays, results.reference = arrays, reference
    return results


def test_oumvlp(scored):
    results, wanted = scored("oumvlp")
    assert {"NM@R1": results["nm"]["cross_view"]} == wanted


def test_sustech1k(scored):
    results, wanted = scored("sustech1k")
    names = {name: name.title() for name in PROTOCOLS["sustech1k"].probes}
    names["umbrella"] = "Umberalla"
    assert {f"{names[name]}@R1": results[name]["cross_view"] for name in names} == wanted
    text = gaitjax.format_results(results)
    assert "270° far" in text and "Without its partition file" in text


def test_grew(scored):
    results, wanted = scored("grew", "grew")
    assert {f"Rank-{k}": results["local"][f"pooled_rank{k}"] for k in (1, 5)} == wanted
    assert "Cross-view" not in gaitjax.format_results(results)


def test_gait3d(scored, tmp_path):
    with pytest.raises(GaitjaxError, match="partition file"):
        scored("gait3d")
    people = sorted({name[:4] for name in scored.arrays["gait3d/name"].tolist()})
    lists = {"TEST_SET": [*people, "3999"], "PROBE_SET": scored.arrays["gait3d/probes"].tolist()}
    (tmp_path / "Gait3D.json").write_text(json.dumps({"TRAIN_SET": ["2000"], **lists}))
    results, wanted = scored("gait3d", tmp_path / "Gait3D.json")
    keys = ("Rank-1", "Rank-5", "Rank-10", "mAP", "mINP")
    assert {k: results["all"][f"pooled_{k.replace('-', '').lower()}"] for k in keys} == wanted
    assert not results["about"]["all_people"]


def test_ccpg(scored, tmp_path):
    arrays, file = scored.arrays, tmp_path / "made_up.npz"
    np.savez(file, name=arrays["ccpg/name"], embedding=arrays["ccpg/embedding"])
    results = gaitjax.score(file)
    for key, wanted in scored.reference["ccpg"].items():
        found = {
            name: results[name.lower()][key.removesuffix("_rank1" * ("cross" in key))]
            for name in wanted
        }
        assert found == pytest.approx(wanted, abs=0.01), key


def pooled(**rules):
    stated = {"gallery": {"walks": [1, 2, 3]}, "probes": {"all": {"walks": [9]}}}
    return Protocol.from_dict(stated | {"scoring": "pooled"} | rules)


@pytest.mark.parametrize(
    ("rules", "rank1", "average_precision", "inverse_penalty"),
    [
        # From Ann's probe: Ann (same view), Bob, Ann, Bob, Ann. Cy has no gallery walk.
        ({}, 50, (1 + 2 / 3 + 3 / 5) / 3 * 50, 3 / 5 * 50),
        ({"skip_unmatchable": True}, 100, (1 + 2 / 3 + 3 / 5) / 3 * 100, 60),
        ({"skip_unmatchable": True, "skip_own_view": True}, 0, 50, 50),
    ],
)
def test_pooled_rates_by_hand(rules, rank1, average_precision, inverse_penalty, labels_of):
    names = ["a-nm-1-0", "b-nm-1-0", "a-nm-2-1", "b-nm-2-1", "a-nm-3-1", "a-nm-9-0", "c-nm-9-0"]
    places = np.array([1, 2, 3, 4, 5, 0, 0.0])[:, None]
    found = score(places, labels_of(names), pooled(**rules))["all"]
    rates = [found[f"pooled_{key}"] for key in ("rank1", "map", "minp")]
    assert rates == pytest.approx([rank1, average_precision, inverse_penalty], abs=1e-3)


@given(st.integers(0, 999))
def test_pooled_rates_equal_sorting_each_probes_distances(labels_of, seed):
    random = np.random.default_rng(seed)
    names = [f"{p}-nm-{w}-{random.integers(2)}" for p in range(6) for w in (1, 2, 3, 9)]
    labels, parts = labels_of(names), random.normal(size=(len(names), 3, 2))
    rows, gallery = [], labels.walk < 9
    for probe in np.flatnonzero(~gallery):
        order = np.linalg.norm(parts[gallery] - parts[probe], axis=2).mean(1).argsort()
        ranks = 1 + np.flatnonzero(labels.person[gallery][order] == labels.person[probe])
        rows.append([ranks[0] <= 5, np.mean([1, 2, 3] / ranks), 3 / ranks[-1]])
    found = score(parts, labels, pooled())["all"]
    rates = [found[f"pooled_{key}"] for key in ("rank5", "map", "minp")]
    assert rates == pytest.approx(100 * np.mean(rows, 0), abs=1e-3)


def test_the_built_in_splits_have_the_published_sizes():
    def trained(name, people):
        return among(np.array(people), PROTOCOLS[name].train).tolist()

    assert sum(trained("oumvlp", [f"{n:05d}" for n in range(1, 10_308)])) == 5153
    assert trained("oumvlp", ["10305", "10306", "10307"]) == [True, False, False]
    assert trained("grew", ["00001train", "00001", "probe"]) == [True, False, False]
    assert trained("ccpg", ["000", "099", "100"]) == [True, True, False]


@pytest.mark.parametrize("protocol", PROTOCOLS.values(), ids=list(PROTOCOLS))
def test_a_protocol_survives_being_stored(protocol):
    assert Protocol.from_dict(json.loads(json.dumps(protocol.to_dict()))) == protocol


def test_a_partition_skips_absent_and_unlisted_people(labels_of):
    labels = labels_of([f"{person:03d}-nm-01-090" for person in (1, 2, 3, 4)])
    lists = {"TRAIN_SET": ["002", "050"], "TEST_SET": [4, "001", "099"]}
    protocol = stated_protocol(lists, "casia_b", labels)
    assert protocol.is_training(labels).tolist() == [False, True, False, False]
    assert protocol.is_test(labels).tolist() == [True, False, False, True]
    with pytest.raises(GaitjaxError, match="none of these people"):
        stated_protocol(lists | {"TEST_SET": ["099"]}, "casia_b", labels)
