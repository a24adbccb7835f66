"""Linking each frame's detections into one track per person.

A track expects its person to keep their size and velocity. Where it is unclear whose a detection
is, the frame becomes a gap: a model can take a gap, but not a stranger's skeleton.
"""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Float
from scipy.optimize import linear_sum_assignment

from gaitjax.data.walk import CASIA_B_CAMERA, Camera, PoseWalk

# x, y and confidence of a skeleton's joints, or of any other points that outline a person.
Points = Float[np.ndarray, "points 3"]
Detections = Iterable[tuple[int, Float[np.ndarray, "people points 3"]]]

# Lengths are in body heights, and times in seconds.
_REACH = 0.35  # how far from its expected place a person may turn up at once,
_DRIFT = 0.4  # and how much further per second unseen,
_TOP_SPEED = 2.0  # or per second while their velocity is unknown
_SAME_PERSON = 0.06
_SIZE_RATIO = 1.5
_MEMORY = 0.6  # the recent past, from which a velocity is taken
_LONGEST_CROSSING = 1.0
_LONGEST_GAP = 2.0
_SHORTEST_WALK = 0.5
_SETTLED_FRAMES = 4
_OUT_OF_REACH = 1e6


@dataclass
class Track:
    """One person: in which frames, which of each frame's detections, and its points."""

    frames: list[int] = field(default_factory=list)
    members: list[int] = field(default_factory=list)
    points: list[Points] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, part: slice) -> "Track":
        return Track(self.frames[part], self.members[part], self.points[part])

    @property
    def settled(self) -> bool:
        return len(self) >= _SETTLED_FRAMES

    @property
    def size(self) -> float:
        return float(np.median([_size(points) for points in self.points]))

    @property
    def confidence(self) -> float:
        return float(np.mean([points[:, 2] for points in self.points]))

    @property
    def centres(self) -> Float[np.ndarray, "frames 2"]:
        return np.array([_seen(points).mean(0) for points in self.points])

    @property
    def velocity(self) -> Float[np.ndarray, " 2"]:
        """Pixels per frame, by least squares."""
        if not self.settled:
            return np.zeros(2)
        return np.polyfit(np.subtract(self.frames, self.frames[0]), self.centres, 1)[0]


def track(name: str, detections: Detections, camera: Camera | None = None) -> list[PoseWalk]:
    """One walk per walker, from (frame number, skeletons) pairs in time order."""
    tracks = follow(detections, (camera or CASIA_B_CAMERA).fps)
    return [
        PoseWalk(walk_name, np.stack(found.points), np.array(found.frames), camera)
        for walk_name, found in zip(walker_names(name, len(tracks)), tracks, strict=True)
    ]


def split_at_absences(walk: PoseWalk) -> list[PoseWalk]:
    """One person at a time needs no tracking, but after a long gap it may be another."""
    steps = np.diff(walk.frames)
    # Frames may be numbered in steps, or by their time.
    usual = np.median(steps) if len(steps) else 1
    starts = 1 + np.flatnonzero(steps > _LONGEST_GAP * CASIA_B_CAMERA.fps * usual)
    names = walker_names(walk.name, len(starts) + 1)
    parts = np.split(walk.keypoints, starts), np.split(walk.frames, starts)
    return list(map(PoseWalk, names, *parts, strict=True))


def walker_names(name: str, count: int) -> list[str]:
    return [name] if count == 1 else [f"{name}-walker{n}" for n in range(1, count + 1)]


def follow(detections: Detections, fps: float) -> list[Track]:
    """The tracks in order of appearance, less those far briefer or fainter than the best."""
    tracks: list[Track] = []
    active: list[Track] = []
    for frame, found in detections:
        active = [known for known in active if frame - known.frames[-1] <= _LONGEST_GAP * fps]
        started = _advance(active, frame, _distinct(found), fps)
        active += started
        tracks += started
    tracks = [part for whole in tracks for part in _split_at_returns(whole, fps)]
    if not tracks:
        return []
    best = max(tracks, key=lambda found: len(found) * found.confidence**2)
    shortest = min(len(best), max(_SHORTEST_WALK * fps, _SETTLED_FRAMES))
    kept = [t for t in tracks if len(t) >= shortest and t.confidence >= best.confidence / 2]
    return sorted(kept, key=lambda found: found.frames[0])


def _seen(points: Points) -> Float[np.ndarray, "seen 2"]:
    return points[points[:, 2] > 0, :2]


def _size(points: Points) -> float:
    return max(float(np.ptp(_seen(points), axis=0).max()), 1e-6)


def _distance(a: Points, b: Points) -> float:
    """The mean distance of matching points, in pixels, weighted by confidence."""
    weights = a[:, 2].clip(0) * b[:, 2].clip(0)
    if not weights.any():
        return np.inf
    return float(np.average(np.linalg.norm(a[:, :2] - b[:, :2], axis=1), weights=weights))


def _distinct(found: Float[np.ndarray, "people points 3"]) -> dict[int, Points]:
    """The usable detections by index. Of a person who is detected twice, the surer one stays."""
    found = np.where(np.isfinite(found).all(-1, keepdims=True), found, 0).astype(np.float32)
    kept: dict[int, Points] = {}
    for index in sorted(range(len(found)), key=lambda index: -found[index, :, 2].sum()):
        points = found[index]
        if len(_seen(points)) >= 2 and all(
            _distance(points, other) > _SAME_PERSON * _size(other) for other in kept.values()
        ):
            kept[index] = points
    return kept


def _memory_frames(fps: float) -> int:
    return max(round(_MEMORY * fps), _SETTLED_FRAMES)


class _Forecast:
    """Where a track's person should be in a later frame."""

    def __init__(self, known: Track, frame: int, fps: float) -> None:
        recent = known[-_memory_frames(fps) :]
        elapsed = frame - known.frames[-1]
        self.track = known
        self.unseen_seconds = elapsed / fps
        self.size = known[-_SETTLED_FRAMES:].size
        self.points = known.points[-1] + np.append(recent.velocity * elapsed, 0)
        self.reach = _REACH + self.unseen_seconds * (_DRIFT if known.settled else _TOP_SPEED)

    def cost(self, points: Points) -> float:
        distance = _distance(self.points, points) / self.size
        growth = abs(np.log(_size(points) / self.size))
        if distance > self.reach or growth > np.log(_SIZE_RATIO):
            return _OUT_OF_REACH
        return distance + growth

    def may_hide_in(self, points: Points, owner: Track) -> bool:
        """Whether the owner's points could as well be this person's, or a blend of the two."""
        seen_together = owner.frames[0] <= self.track.frames[-1]
        if not (seen_together and self.track.settled) or self.unseen_seconds > _LONGEST_CROSSING:
            return False
        centre, outline = _seen(self.points).mean(0), _seen(points)
        margin = _SAME_PERSON * self.size
        inside = (outline.min(0) - margin <= centre) & (centre <= outline.max(0) + margin)
        return bool(inside.all()) and _size(points) < self.size * _SIZE_RATIO


def _advance(active: list[Track], frame: int, found: dict[int, Points], fps: float) -> list[Track]:
    """Extends the active tracks by one frame's detections, and returns the tracks that start."""
    if not found:
        return []
    forecasts = [_Forecast(known, frame, fps) for known in active]
    owners: dict[int, _Forecast] = {}
    # Settled tracks choose first, so that a stray detection cannot take a walker over.
    for settled in (True, False):
        rows = [forecast for forecast in forecasts if forecast.track.settled == settled]
        free = [index for index in found if index not in owners]
        costs = np.reshape([[r.cost(found[i]) for i in free] for r in rows], (len(rows), len(free)))
        for row, column in zip(*linear_sum_assignment(costs), strict=True):
            if costs[row, column] < _OUT_OF_REACH:
                owners[free[column]] = rows[row]
    missing = [forecast for forecast in forecasts if forecast not in owners.values()]
    started = []
    for index, points in found.items():
        if index in owners:
            owner = owners[index].track
            if any(forecast.may_hide_in(points, owner) for forecast in missing):
                continue
        else:
            owner = Track()
            started.append(owner)
        owner.frames.append(frame)
        owner.members.append(index)
        owner.points.append(points)
    return started


def _split_at_returns(whole: Track, fps: float) -> Iterator[Track]:
    """Whoever comes back the other way after a gap, as at the picture's edge, may be another."""
    span, cuts = _memory_frames(fps), [0]
    for cut in np.flatnonzero(np.diff(whole.frames) > 1) + 1:
        before, after = whole[max(cut - span, cuts[-1]) : cut], whole[cut : cut + span]
        speeds = [part.velocity[0] * fps / part.size for part in (before, after)]
        if min(speeds) < -_DRIFT and max(speeds) > _DRIFT:
            cuts.append(int(cut))
    return (whole[start:end] for start, end in itertools.pairwise([*cuts, len(whole)]))
