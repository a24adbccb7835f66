import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gaitjax
from gaitjax.cli import main
from gaitjax.data.synthetic import keypoint_walk
from gaitjax.evaluation.metrics import Walks
from gaitjax.evaluation.protocols import Protocol, Selection
from gaitjax.evaluation.scoring import galleries_and_probes, main_rate, score
from gaitjax.evaluation.trials import trials
from gaitjax.modalities import MODALITIES
from gaitjax.runs import Model
from gaitjax.sampling.frames import kept_frames


@given(
    seed=st.integers(0, 99),
    parts=st.sampled_from([(), (2,)]),
    options=st.sampled_from(
        [
            {},
            {"scoring": ("pooled",)},
            {"scoring": ("pooled",), "skip_own_view": True, "skip_unmatchable": True},
        ]
    ),
)
def test_the_trials_give_the_protocols_rank_1(labels_of, seed, parts, options):
    names = [f"{p:03d}-nm-0{w}-{v:03d}" for p in range(6) for w in (1, 2, 3) for v in (0, 90, 180)]
    labels = labels_of([name for name in names if not name.startswith(("005-nm-01", "005-nm-02"))])
    embeddings = np.random.default_rng(seed).normal(size=(len(labels), *parts, 3))
    protocol = Protocol("", Selection(walks=(1, 2)), {"nm": Selection(walks=(3,))}, **options)
    sides = galleries_and_probes(labels, protocol)[0]["nm"]
    found = trials(
        *(Walks(embeddings, np.flatnonzero(s), labels.select(s)) for s in sides), protocol
    )
    scores = score(embeddings, labels, protocol)["nm"]
    assert found.rank1 == pytest.approx(scores[main_rate(scores)], abs=1e-3)
    matched = found.select(found.margin > -1)
    assert (labels.person[matched.true] == labels.person[matched.probe]).all()
    assert (labels.person[found.wrong] != labels.person[found.probe]).all()


@given(length=st.integers(1, 200), share=st.floats(0.01, 1), seed=st.integers(0, 9))
def test_the_share_of_frames_is_kept_in_order(length, share, seed):
    for way in ("scattered", "bursts"):
        kept = kept_frames(way, length, share, np.random.default_rng(seed))
        assert len(kept) == max(round(share * length), 1)
        assert (np.diff(kept, prepend=-1, append=length) > 0).all()
    assert (np.diff(kept) > 1).sum() <= 3


def test_keypoints_are_hidden_as_a_file_would_lack_them_and_noise_scales_with_the_body():
    modality, poses = MODALITIES["keypoints"], keypoint_walk(1, "nm", 1, 90).keypoints
    hidden = modality.hidden(poses, modality.thirds["lower"])
    np.testing.assert_array_equal(hidden[:, :13], poses[:, :13])
    np.testing.assert_array_equal(hidden[:, 15], poses[:, 11] * (1, 1, 0))
    noise = (modality.noisy(poses, 2, np.random.default_rng(0)) - poses).std((0, 1))
    assert noise / np.ptp(poses[0, :, 1]) == pytest.approx([0.02, 0.02, 0], rel=0.1)
    assert modality.thumbnail(poses)[:, 60:68].max() > 200


def test_a_model_that_sees_one_strip_rests_on_that_strip(
    trained, small_dataset, tmp_path, monkeypatch, capsys
):
    def third_strip(self, arrays):
        return np.stack(arrays)[:, 16:24].reshape(len(arrays), -1).astype(np.float32)

    monkeypatch.setattr(Model, "outputs", third_strip)
    monkeypatch.setattr("gaitjax.workflows.diagnosing.KEPT_PERCENT", (100, 10))
    small_dataset("silhouettes")
    run = trained("gei_best")
    assert main(["diagnose", str(run), f"--workdir={tmp_path}", "--probes=200"]) == 0
    assert "No lower body" in capsys.readouterr().out
    found = json.loads((tmp_path / "gei_best.synthetic.diagnosis.json").read_text())
    curves, whole = found["robustness"], found["robustness"]["none"][""]
    assert {part for part, rate in curves["parts"].items() if rate != whole} == {"strip 3"}
    assert curves["hidden"]["lower"] == whole > curves["hidden"]["upper"]
    assert curves["scattered"]["100"] == pytest.approx(whole, abs=2)
    assert curves["bursts"]["10"] < curves["bursts"]["100"]
    assert np.mean([*found["by_person"].values()]) == pytest.approx(
        np.average([*found["rank1"].values()], weights=(2, 1, 1)), abs=1e-3
    )
    for miss in found["worst"]:
        assert miss["probe"]["name"][:3] == miss["true"]["name"][:3] != miss["wrong"]["name"][:3]
        assert miss["margin_without"]["strip 1"] == pytest.approx(miss["margin"], abs=1e-3)
    page = (tmp_path / "report.html").read_text()
    assert page.count("<img") == 3 and "the worst miss of each of 8 people" in page

    (tmp_path / "gei_best.synthetic.diagnosis.json").write_text("my notes")
    with pytest.raises(gaitjax.GaitjaxError, match="diagnose did not write it"):
        gaitjax.diagnose(run, workdir=tmp_path)
