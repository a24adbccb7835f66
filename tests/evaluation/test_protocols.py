import json

import numpy as np
import pytest

from gaitjax.errors import GaitjaxError
from gaitjax.evaluation.protocols import PROTOCOLS, Protocol, among

TABLE_8 = {
    "gallery": {"conditions": "NM", "walks": [1, 2]},
    "probes": {"bg": {"conditions": ["bg"]}, "cl": {"conditions": ["cl"], "views": [36]}},
}


@pytest.mark.parametrize(("name", "trained"), [("74/50", 74), ("62/62", 62), ("24/100", 24)])
def test_the_splits(labels_of, name, trained):
    labels = labels_of([f"{person:03d}-nm-01-000" for person in range(1, 125)])
    assert PROTOCOLS[name].is_training(labels).tolist() == [p <= trained for p in range(1, 125)]
    assert PROTOCOLS[name].is_test(labels).tolist() == [p > trained for p in range(1, 125)]


def test_table_7_probes_three_views_against_all(labels_of):
    labels = labels_of([f"100-nm-05-{view:03d}" for view in range(0, 181, 18)])
    assert labels.view[PROTOCOLS["24/100"].probes["nm"].matches(labels)].tolist() == [54, 90, 126]


@pytest.mark.parametrize("protocol", PROTOCOLS.values())
def test_a_protocol_survives_json(protocol):
    assert Protocol.from_dict(json.loads(json.dumps(protocol.to_dict()))) == protocol


def test_a_stated_protocol(labels_of):
    protocol = Protocol.from_dict(TABLE_8)
    labels = labels_of(["ann-nm-02-036", "ann-nm-03-036", "ann-cl-01-036", "ann-cl-01-108"])
    assert protocol.gallery.matches(labels).tolist() == [True, False, False, False]
    assert protocol.probes["cl"].matches(labels).tolist() == [False, False, True, False]


def test_people_are_listed_by_name_number_or_range():
    people = np.array(["007", "ann", "12", "2-3", "3"])
    assert people[among(people, ["7", "ann"])].tolist() == ["007", "ann"]
    assert people[among(people, ["3-12"])].tolist() == ["007", "12", "3"]
    assert people[among(people, ["2-3"])].tolist() == ["2-3"]


def test_validation_holds_out_training_subjects_only(labels_of):
    labels = labels_of([f"{person:03d}-nm-01-000" for person in range(1, 125)])
    protocol = PROTOCOLS["74/50"].for_validation(labels, 3)
    assert labels.person[protocol.is_test(labels)].tolist() == ["072", "073", "074"]
    assert protocol.is_training(labels).sum() == 71


def test_a_test_subject_among_the_training_subjects_is_refused(labels_of):
    protocol = Protocol.from_dict(TABLE_8 | {"train": "1-5", "test": ["5-9"]})
    with pytest.raises(GaitjaxError, match="005 among both"):
        protocol.is_test(labels_of(["005-nm-01-000", "006-nm-01-000"]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"galery": {}}, "no key 'galery'"),
        ({"probes": {}}, "needs a gallery and named probes"),
        ({"gallery": {"walks": ["first"]}}, "whole numbers"),
        ({"probes": {"notes": {}}}, "Rename"),
    ],
)
def test_mistakes_in_a_stated_protocol(change, message):
    with pytest.raises(GaitjaxError, match=message):
        Protocol.from_dict(TABLE_8 | change)
