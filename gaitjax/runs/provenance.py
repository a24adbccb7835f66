"""Which code a run was trained with: recording it, keeping it, and running it again."""

import hashlib
import json
from pathlib import Path
from typing import Any

import flax.linen as nn
import platformdirs
from ml_collections import ConfigDict

from gaitjax.errors import GaitjaxError
from gaitjax.io.storage import atomic_write, read_json, write_json
from gaitjax.runs.code_digests import Digest, is_users, patches, training_digest
from gaitjax.runs.config import ConfigSource, Loaded, flatten, open_config
from gaitjax.runs.folder import RunFolder, RunRecord
from gaitjax.runs.own_code import CONFIG_FILE, CONFIG_MODULE, OwnCode, kept_name
from gaitjax.runs.stored_config import CODE, code_fields, stored_form

Sources = dict[str, bytes]


def describe(loaded: Loaded) -> tuple[dict[str, Any], Sources]:
    """A run's `code`, and the files to keep. Call it once the code has made its imports."""
    fields = flatten(loaded.config.to_dict())
    pieces = {path: fields[path] for path in code_fields(stored_form(loaded.config))} | patches()
    if loaded.code and pieces:
        pieces |= {f"module {name}": m for name, m in loaded.code.late_modules.items()}
    digests = {place: Digest(piece) for place, piece in pieces.items()}
    files = {name: file for digest in digests.values() for name, file in digest.files.items()}
    sources = loaded.code.sources if loaded.code and pieces else {}
    # Code can also come from the caller's own modules, beside a config file or without one.
    for name, file in files.items():
        if name != CONFIG_MODULE and kept_name(name, file) not in sources:
            sources = sources | {kept_name(name, file): Path(file).read_bytes()}
    return {
        "own": {place: digest.hex for place, digest in digests.items()},
        "arguments": loaded.code.arguments if loaded.code else [],
        "gaitjax": [training_digest()],
    }, sources


def keep(folder: RunFolder, record: RunRecord, sources: Sources) -> None:
    for name, source in sources.items():
        if (folder.path / name).exists() and (folder.path / name).read_bytes() != source:
            raise GaitjaxError(f"{folder.path} holds another {name}. Use another workdir.")
    for name, source in sources.items():
        with atomic_write(folder.path / name) as file:
            file.write(source)
    if CONFIG_FILE in sources:
        write_json(_marker(folder, record), {})


def difference(
    folder: RunFolder, stored: RunRecord, now: RunRecord, sources: Sources
) -> str | None:
    """Names a piece of the user's code that is not what the run began with."""
    kept = folder.kept_code()
    if stored.code is None or now.code is None:  # Format 1 kept the config file alone.
        edited = CONFIG_FILE in kept.keys() & sources and kept[CONFIG_FILE] != sources[CONFIG_FILE]
        return "the config file" if edited else None
    # Another Python, or another Flax, makes other bytecode of the same files.
    if stored.versions != now.versions and sources and kept == sources:
        return None if stored.code["arguments"] == now.code["arguments"] else "its argument"
    before, after = stored.code["own"], now.code["own"]
    changed = [place for place in before | after if before.get(place) != after.get(place)]
    return min(changed, default=None)


def restore_config(folder: RunFolder, record: RunRecord, source: ConfigSource | None) -> ConfigDict:
    """The stored config with the model's code: from `source`, or from the run's trusted copy."""
    config, stored = ConfigDict(record.config, type_safe=False), flatten(record.config)
    paths = [path for path in code_fields(record.config) if path.startswith("model.")]
    digests = (record.code or {}).get("own", {})
    if source is not None and (paths or digests):
        loaded, is_copy = _given(folder, record, source)
    elif paths:
        loaded, is_copy = _trusted(folder, record, paths[0]), True
    for path in paths:
        code = _called(loaded, path, stored[path])
        if not is_copy and path in digests and Digest(code).hex != digests[path]:
            raise _other_code(folder, f"config.{path}")
        config.update_from_flattened_dict({path: code})
    patched = [place for place in digests if place.startswith("gaitjax.")]
    if patched and (missing := set(patched) - patches().keys()):
        raise GaitjaxError(
            f"{folder.path} was trained with your own {min(missing)}. Patch it again, or give the "
            "file that does with --config."
        )
    return config


def _called(loaded: Loaded, path: str, name: str) -> Any:
    """The code of this stored name: at its own path if it is there, or wherever else."""
    fields, names = flatten(loaded.config.to_dict()), flatten(stored_form(loaded.config))
    places = [p for p in (path, path.removesuffix(".name"), *names) if names.get(p) == name]
    code = fields[places[0]] if places else loaded.named(name.removeprefix(CODE))
    # The name may be a stranger's, and must not reach whatever else the config file imports.
    if not (places or is_users(code) or (isinstance(code, type) and issubclass(code, nn.Module))):
        raise GaitjaxError(
            f"This run needs {name.removeprefix(CODE)} for config.{path}, and the config has none."
        )
    return code


def _given(folder: RunFolder, record: RunRecord, source: ConfigSource) -> tuple[Loaded, bool]:
    """Naming a file is the user's consent to run it, and any copy of it from now on."""
    names_the_copy = (
        isinstance(source, str | Path) and Path(source).resolve() == folder.config_copy.resolve()
    )
    arguments = record.code["arguments"] if record.code and names_the_copy else []
    loaded = open_config(":".join([str(source), *arguments]) if arguments else source)
    if (code := loaded.code) is None or CONFIG_FILE not in (kept := folder.kept_code()):
        return loaded, False
    if record.code is None:
        if kept[CONFIG_FILE] != code.sources[CONFIG_FILE]:
            raise _other_code(folder, "the config file")
        argument = "".join(f":{argument}" for argument in code.arguments)
        write_json(_marker(folder, record), {"file": str(code.file), "argument": argument})
        return loaded, True
    is_copy = names_the_copy or (code.sources, code.arguments) == (kept, record.code["arguments"])
    if is_copy:
        write_json(_marker(folder, record), {})
    return loaded, is_copy


def _trusted(folder: RunFolder, record: RunRecord, field: str) -> Loaded:
    if not folder.config_copy.is_file():
        raise GaitjaxError(
            f"{folder.path} was trained with code of its own for config.{field}. "
            "Supply it with --config=FILE.py, or with config= in Python."
        )
    if not (marker := _marker(folder, record)).is_file():
        raise GaitjaxError(
            f"{folder.path} needs code which you have never run. Read "
            f"{', '.join(folder.kept_code())} and run.json there. If you trust them: "
            f"gaitjax evaluate {folder.path} --config={folder.config_copy}"
        )
    if record.code:
        code = OwnCode(folder.config_copy, record.code["arguments"], [])
    else:  # Format 1 kept no modules, and noted here where the original stood.
        noted = read_json(marker)
        arguments = [noted["argument"][1:]] if noted["argument"] else []
        code = OwnCode(folder.config_copy, arguments, [Path(noted["file"]).parent])
    return Loaded(code.config(), code)


def _marker(folder: RunFolder, record: RunRecord) -> Path:
    """Exists once this user has run these very files, and chosen these names from them."""
    kept = folder.kept_code()
    content = kept[CONFIG_FILE]
    if record.code or len(kept) > 1:  # Format 1 has the config file alone.
        fields = flatten(record.config)
        files = {name: hashlib.sha256(source).hexdigest() for name, source in kept.items()}
        chosen = sorted(fields[path] for path in code_fields(record.config))
        arguments = (record.code or {}).get("arguments")
        content = json.dumps([files, arguments, chosen], sort_keys=True).encode()
    digest = hashlib.sha256(content).hexdigest()
    return platformdirs.user_data_path("gaitjax") / "trusted-configs" / digest


def _other_code(folder: RunFolder, what: str) -> GaitjaxError:
    remedy = "Leave out the config, to use its own" if folder.config_copy.is_file() else "Give that"
    return GaitjaxError(f"{folder.path} was trained with other code for {what}. {remedy}.")
