"""The protocols of five data sets, as a protocol file would state them. See docs/evaluation.md."""

from typing import Any

from gaitjax.data.trees import DISTANCES


def _of(*conditions: str) -> dict[str, Any]:
    return {"conditions": conditions}


_SUSTECH1K_PROBES = {
    "normal": ["01-nm"],
    "bag": ["bg"],
    "clothing": ["cl"],
    "carrying": ["cr"],
    "umbrella": ["ub"],
    "uniform": ["uf"],
    "occlusion": ["oc"],
    "night": ["nt"],
    "overall": ["01", "02", "03", "04"],
}
_POOLED = {"scoring": ["pooled"]}

PUBLIC_SETS: dict[str, dict[str, Any]] = {
    "oumvlp": {
        "train": ["1-10305:2"],
        "gallery": _of("01"),
        "probes": {"nm": _of("00")},
        "people": 10_307,
    },
    # Its partition file names the probes.
    "gait3d": _POOLED
    | {"gallery": {}, "probes": {"all": {}}, "skip_unmatchable": True, "people": 4000},
    "grew": _POOLED
    | {
        "train": ["*train"],
        "test": ["0-99999"],
        "gallery": _of("01"),
        "probes": {"local": _of("02")},
        "people": 26_000,
    },
    "ccpg": {
        "train": ["0-99"],
        "gallery": _of("u1_d1", "u2_d2", "u3_d3"),
        "galleries": {"up": _of("u0_d3"), "dn": _of("u1_d1"), "bg": _of("u0_d0")},
        "probes": {
            "cl": _of("u0_d0", "u0_d0_bg"),
            "up": _of("u3_d3"),
            "dn": _of("u1_d0"),
            "bg": _of("u0_d0_bg"),
        },
        "scoring": ["by_view", "pooled"],
        "skip_unmatchable": True,
        "skip_own_view": True,
        "view_names": {str(camera): f"cam {camera}" for camera in range(1, 11)},
        "people": 200,
    },
    "sustech1k": {
        "gallery": {"containing": ["00-nm"]},
        "probes": {name: {"containing": parts} for name, parts in _SUSTECH1K_PROBES.items()},
        "view_names": {
            str(angle + offset): f"{angle}° {distance}"
            for angle in range(0, 360, 45)
            for distance, offset in DISTANCES.items()
            if distance
        },
        "people": 1050,
    },
}
