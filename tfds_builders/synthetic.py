"""Seeded 3D walkers, which need no download."""

from collections.abc import Iterator
from functools import partial

from gaitjax.tfds_builders.base import WalkBuilder
from gaitjax.tfds_builders.records import Job, Record

from gaitjax.data import synthetic
from gaitjax.data.names import Label
from gaitjax.data.walk import Kind
from gaitjax.modalities import MODALITIES


class Synthetic(WalkBuilder):
    DESCRIPTION = "Seeded 3D walkers from 11 views, walking normally, with a bag and in a coat."
    MANUAL_DOWNLOAD_INSTRUCTIONS = None

    def jobs(self) -> list[Job]:
        people = range(1, (self.options.people or synthetic.PEOPLE) + 1)
        return [partial(_walks_of, person, self.kind) for person in people]


def _walks_of(person: int, kind: Kind) -> Iterator[Record]:
    make = MODALITIES[kind].synthetic
    for condition, walk in synthetic.WALKS:
        for view in synthetic.VIEWS:
            label = Label(f"{person:03d}", condition, walk, view)
            yield Record(label, make(person, condition, walk, view), "the generator")
