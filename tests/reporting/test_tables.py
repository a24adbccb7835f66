import csv
import io

import numpy as np
import pytest
from gaitjax.experiments import spec
from scipy import stats

from gaitjax.reporting import formats, plots
from gaitjax.reporting.collecting import Study
from gaitjax.reporting.grid import Grid
from gaitjax.reporting.rows import Outcome
from gaitjax.reporting.tables import fill, grids
from gaitjax.reporting.uncertainty import Interval, gain_of, over_people, paired_gain
from gaitjax.reporting.verdicts import verdict


def scores(hits):
    """Each person has 100 trials."""
    counts = {"hits": list(hits), "trials": [100] * len(hits)}
    people = {"people": list(range(len(hits))), "cross_view": counts, "same_view": counts}
    rate = float(np.mean(hits))
    views = {"probe_views": [0], "gallery_views": [0], "per_view": [rate], "table": [[rate]]}
    return {"cross_view": rate, "same_view": rate, "per_person": people, **views}


def test_the_interval_over_people_is_that_of_their_mean():
    hits = np.random.default_rng(0).integers(20, 80, 200)
    interval = over_people([scores(hits)], "cross_view")
    assert interval.high - interval.low == pytest.approx(2 * 1.96 * stats.sem(hits), rel=0.06)


def test_pairing_cancels_how_hard_each_person_is():
    hits = np.random.default_rng(0).integers(20, 80, 50)
    gain = paired_gain([scores(hits + 2)] * 2, [scores(hits)] * 2, "cross_view")
    assert gain == pytest.approx((2, 2, 2))


def test_seed_noise_alone_gives_welchs_interval():
    better, worse = [50, 56, 53], [48, 49]
    gain = paired_gain(
        *([scores([rate] * 9) for rate in rates] for rates in (better, worse)), "cross_view"
    )
    assert gain[1:] == pytest.approx(
        stats.ttest_ind(better, worse, equal_var=False).confidence_interval()
    )


@pytest.mark.parametrize(
    ("gain", "said"),
    [
        (Interval(3, None, None), "one seed cannot tell"),
        (Interval(3, 1, 5), "gain"),
        (Interval(1, 0.5, 1.5), "gain; less than claimed"),
        (Interval(1, -2, 4), "within noise"),
        (Interval(-3, -5, -1), "loss; less than claimed"),
    ],
)
def test_verdicts(gain, said):
    assert verdict(gain, claimed=2) == said


@pytest.mark.parametrize(
    ("change", "shown"),
    [
        ({}, True),
        ({"dataset": "kinect_views/keypoints"}, False),
        ({"protocol": "62/62"}, False),
        ({"all_people": False}, False),
    ],
)
def test_published_figures_stand_only_beside_the_same_data_and_protocol(change, shown):
    about = {
        "dataset": "casia_b/keypoints",
        "protocol": "74/50",
        "all_people": True,
        "test_people": 2,
    }
    seeds = [
        Outcome({}, {"main": {"nm": scores([rate] * 2), "notes": [], "about": about | change}})
        for rate in (80, 82)
    ]
    study = Study({"gaitgraph": seeds}, {"name": "skeleton_paper"})
    table = next(grid for grid in grids(study) if grid.title.startswith("Table 4"))
    assert table.rows[1][:4] == ["GaitGraph", "NM", "measured", "81.0 ± 1.4"]
    assert [row[2:4] for row in table.rows[2:]] == [["published", "87.7"]] * shown
    assert "Not run: + CSP" in table.note


def test_a_camera_is_not_called_an_angle():
    about = {"dataset": "ccpg/gei", "protocol": "ccpg", "test_people": 2}
    results = {"cl": scores([50, 60]), "notes": [], "about": about | {"view_names": {"0": "cam 0"}}}
    study = Study({"run": [Outcome({}, {"main": results})]})
    header, row = fill(study, spec.Matrices("", ["run"])).rows
    assert (header[-1], row[2]) == ("cam 0", "cam 0")
    for _, figure in (*plots.per_view(study), *plots.heat_maps(study)):
        assert [label.get_text() for label in figure.axes[0].get_xticklabels()] == ["cam 0"]
        assert "°" not in figure.axes[0].get_xlabel()


def test_users_text_stays_text_in_every_format():
    grid = Grid(
        "T", [["Model", "Gain"], ["=1+1", "-2.5"], ["a|<b>[c](d)\n_e_", "\\input{x} 5%"]], ""
    )
    assert list(csv.reader(io.StringIO(formats.comma_separated(grid))))[1] == ["'=1+1", "-2.5"]
    assert r"| a\|\<b\>[c\](d) \_e\_ |" in formats.markdown(grid)
    assert r"\textbackslash{}input\{x\} 5\% \\" in formats.latex(grid)


def test_a_verdict_says_what_a_narrower_interval_would_cost():
    # Five seeds with a deviation of 7.9: t × 7.9 × √(2 / n) falls below 4 at n = 32.
    seeds = [scores([rate] * 9) for rate in (40, 45, 50, 55, 60)]
    assert gain_of(seeds, seeds, "cross_view").needs(4) == (9, 32)
    # People differ by ±20: t × 20 / √n falls below 4 at n = 99.
    uneven, even = [scores([30, 70] * 10)] * 5, [scores([50] * 20)] * 5
    people, count = gain_of(uneven, even, "cross_view").needs(4)
    assert (people, count) == (pytest.approx(99, abs=6), 5)
