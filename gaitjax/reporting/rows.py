"""Which runs are seeds of one row, and what each row is called."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from gaitjax.evaluation.scoring import Results
from gaitjax.experiments.spec import MAIN
from gaitjax.io.storage import read_json
from gaitjax.runs.code_digests import training_digest
from gaitjax.runs.folder import RunFolder
from gaitjax.runs.stored_config import CODE, completed

# Past this many differences, a row is called by its folder.
MAX_FIELDS_IN_A_NAME = 4
_NO_EFFECT_ON_RESULTS = ("seed", "checkpoint_every", "keep.newest", "keep.every", "keep.best")
# A name shows these digests only where nothing else tells two rows apart.
_DIGESTS = ("first weights", "training data")
_CODE_OF = "code of "


@dataclass
class Outcome:
    """One run folder: its run.json, and its results by evaluation."""

    record: dict[str, Any]
    evaluations: dict[str, Results]
    cost: dict[str, float] | None = None
    path: str = ""

    @classmethod
    def read(cls, folder: RunFolder) -> "Outcome":
        files = {file.stem: file for file in sorted(folder.evaluations.glob("*.json"))}
        files |= {MAIN: folder.results} if folder.results.exists() else {}
        evaluations = {name: read_json(file) for name, file in files.items()}
        cost = read_json(folder.cost) if folder.cost.exists() else None
        return cls(asdict(folder.read()), evaluations, cost, str(folder.path))

    @cached_property
    def recipe(self) -> dict[str, Any]:
        """Equal for runs that differ in their seed alone."""
        record = self.record
        if not record["dataset"]:
            return {"imported": Path(self.path).name, "first weights": _digest(self.path)}
        fields = completed(record["config"])
        recipe = {path: fields[path] for path in fields.keys() - _NO_EFFECT_ON_RESULTS}
        # Format 1 recorded no digests, and kept the config file alone.
        code = record["code"] or {
            "own": RunFolder(self.path).kept_code(),
            "gaitjax": [training_digest()],
        }
        by_name = defaultdict(set)
        for place, digest in code["own"].items():
            name = _CODE_OF + shown(fields.get(place.removesuffix(".name"), place))
            by_name[place if place.startswith("gaitjax.") else name].add(str(digest))
        recipe |= {name: _digest(sorted(digests)) for name, digests in by_name.items()}
        return recipe | {
            "trained further from": record["extended_at"] or "-",
            f"{_CODE_OF}gaitjax": _digest(code["gaitjax"]),
            "first weights": _digest(code.get("parent", "")),
            "training data": _digest(record["dataset"]),
        }


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=repr).encode()).hexdigest()[:6]


def named_rows(outcomes: Sequence[Outcome], top: Path) -> dict[str, list[Outcome]]:
    """Each row's seeds. A copy of a run counts once, and a rerun with other results by itself."""
    pools: dict[str, list[dict[int, Outcome]]] = defaultdict(list)
    for outcome in outcomes:
        seed, rows = (
            outcome.record["config"]["seed"],
            pools[json.dumps(outcome.recipe, sort_keys=True)],
        )
        rivals = [row[seed] for row in rows if seed in row]
        if not any(
            outcome.evaluations.get(MAIN) == rival.evaluations.get(MAIN) for rival in rivals
        ):
            rows += [{}] * (len(rivals) == len(rows))
            rows[len(rivals)][seed] = outcome
    pooled = [[row[seed] for seed in sorted(row)] for rows in pools.values() for row in rows]
    recipes = [seeds[0].recipe for seeds in pooled]
    folders = [_folder_name(seeds, top) for seeds in pooled]
    fields = [path for path in differences(recipes) if _always_shown(path, recipes)]
    if len(fields) > MAX_FIELDS_IN_A_NAME or len(pooled) == 1:
        return dict(zip(folders, pooled, strict=True))
    plain = [_described(recipe, fields) for recipe in recipes]
    names = []
    for name, recipe in zip(plain, recipes, strict=True):
        alike = [other for other, its in zip(recipes, plain, strict=True) if its == name]
        names.append(_described(recipe, [*fields, *differences(alike)]))
    return {
        name if name and names.count(name) == 1 else f"{name} ({folder})" if name else folder: seeds
        for name, folder, seeds in zip(names, folders, pooled, strict=True)
    }


def _always_shown(path: str, recipes: Sequence[dict[str, Any]]) -> bool:
    """Code is, where two rows have different code of one name."""
    if path.startswith(_CODE_OF):
        return len({recipe[path] for recipe in recipes if path in recipe}) > 1
    return path not in _DIGESTS


def differences(recipes: Sequence[dict[str, Any]]) -> list[str]:
    paths = sorted({path for recipe in recipes for path in recipe})
    return [p for p in paths if any(recipe.get(p) != recipes[0].get(p) for recipe in recipes)]


def shown(value: Any) -> str:
    return str(value).removeprefix(CODE)


def _described(recipe: dict[str, Any], paths: Sequence[str]) -> str:
    return ", ".join(f"{path}={shown(recipe[path])}" for path in paths if path in recipe)


def _folder_name(seeds: Sequence[Outcome], top: Path) -> str:
    path = Path(seeds[0].path)
    return path.name if path == top else path.relative_to(top).as_posix()
