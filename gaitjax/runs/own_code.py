"""Running a user's config file, and collecting the user's modules that it imports.

Those modules are private to one run of the file. So an edit shows without restarting Python, and
two runs can each have their own module of one name.
"""

import builtins
import contextlib
import functools
import sys
import sysconfig
import traceback
import types
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from gaitjax.errors import GaitjaxError
from gaitjax.kernels import traces

CONFIG_FILE, MODULES_FOLDER = "config.py", "own_code"
CONFIG_MODULE = "gaitjax_config"
# Never the user's code, even where they are installed from a clone.
_LIBRARIES = ("gaitjax", "jax", "jaxlib", "flax", "optax", "chex", "orbax", "ml_collections")


def is_own(module: str, file: str | None) -> bool:
    """Whether a module is the user's, and neither Python's nor an installed package's."""
    if not file or module.partition(".")[0] in _LIBRARIES:
        return False
    return not _is_installed(file, module.count(".") + file.endswith("__init__.py"))


@functools.cache
def _is_installed(file: str, depth: int) -> bool:
    path = Path(file)
    return (
        file.startswith(("<frozen", sysconfig.get_path("stdlib")))
        or not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
        or any(any(root.glob("*.dist-info")) for root in path.parents[depth : depth + 1])
    )


def _source_file(spec: ModuleSpec | None) -> str | None:
    """A folder without `__init__.py` counts as if it had one. A compiled module has none."""
    if spec and spec.origin is None and spec.submodule_search_locations:
        return str(Path(next(iter(spec.submodule_search_locations)), "__init__.py"))
    return spec.origin if spec and isinstance(spec.loader, SourceFileLoader) else None


class OwnCode:
    """`sources` holds what has run so far, by its place in a run folder.

    The file can import modules from the folders `beside`, and a run's copy from that run's.
    """

    def __init__(self, file: Path, arguments: Sequence[str], beside: Sequence[Path]) -> None:
        self.file, self.arguments = file.resolve(), list(arguments)
        self.sources = {CONFIG_FILE: file.read_bytes()}
        self.modules: dict[str, types.ModuleType] = {}
        is_kept = file.name == CONFIG_FILE and self.file.with_name("run.json").is_file()
        self._kept = [str(self.file.with_name(MODULES_FOLDER))] if is_kept else []
        self._added = [str(folder.resolve()) for folder in beside]
        self._main = types.ModuleType(CONFIG_MODULE)
        self._main.__file__ = str(self.file)
        self._importing, self._at_first = False, set[str]()

    def config(self) -> ConfigDict:
        try:
            with self._imports(), _in_sys_modules(self._main):
                self.execute(self._main, self.sources[CONFIG_FILE])
                config = vars(self._main)["get_config"](*self.arguments)
        except Exception as error:
            raise GaitjaxError(
                f"{self.file} must define get_config(), but running it raised {error!r}"
                f"{place_of(error)}."
            ) from error
        if not isinstance(config, ConfigDict):
            raise GaitjaxError(f"get_config() in {self.file} must return a ConfigDict.")
        self._at_first = set(self.modules)
        return config

    @property
    def namespace(self) -> dict[str, Any]:
        return vars(self._main)

    @property
    def late_modules(self) -> dict[str, types.ModuleType]:
        """Those that a function imported when it was called."""
        return {name: self.modules[name] for name in self.modules.keys() - self._at_first}

    def execute(self, module: types.ModuleType, source: bytes) -> None:
        traces.stop()
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
        exec(compile(source, str(module.__file__), "exec", dont_inherit=True), vars(module))

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        """As a finder in `sys.meta_path`. A run's own copy comes before any other."""
        others = (finder.find_spec(name, path) for finder in sys.meta_path if finder is not self)
        kept = PathFinder.find_spec(name, self._kept) if path is None else None
        spec = kept or next(filter(None, others), None)
        if spec is None or not is_own(name, _source_file(spec)):
            return spec
        if spec.origin:
            spec.loader = _Loader(name, spec.origin, self)
        else:  # It would look for its folders again whenever sys.path changes.
            spec.submodule_search_locations = list(spec.submodule_search_locations or ())
        return spec

    def _import(self, name: str, *arguments: Any, **options: Any) -> Any:
        with contextlib.nullcontext() if self._importing else self._imports():
            return builtins.__import__(name, *arguments, **options)

    @contextlib.contextmanager
    def _imports(self) -> Iterator[None]:
        callers, path = _take_own_modules(), list(sys.path)
        sys.modules.update(self.modules)
        sys.path += self._added
        sys.meta_path.insert(0, self)
        self._importing = True
        try:
            yield
        finally:
            self._importing = False
            sys.meta_path.remove(self)
            self._added = [entry for entry in sys.path if entry not in path]
            sys.path[:] = path
            self.modules = _take_own_modules()
            sys.modules.update(callers)


class _Loader(SourceFileLoader):
    """Runs the very bytes that it records, and never cached bytecode."""

    def __init__(self, name: str, path: str, code: OwnCode) -> None:
        super().__init__(name, path)
        self._code = code

    def exec_module(self, module: types.ModuleType) -> None:
        source = Path(self.path).read_bytes()
        self._code.sources[kept_name(self.name, self.path)] = source
        self._code.execute(module, source)


def kept_name(module: str, file: str) -> str:
    ending = "/__init__.py" if file.endswith("__init__.py") else ".py"
    return f"{MODULES_FOLDER}/{module.replace('.', '/')}{ending}"


def _take_own_modules() -> dict[str, types.ModuleType]:
    # Looking at a lazy module would load it.
    plain = {name: m for name, m in sys.modules.copy().items() if type(m) is types.ModuleType}
    specs = {name: vars(module).get("__spec__") for name, module in plain.items()}
    own = [name for name, spec in specs.items() if spec and is_own(spec.name, _source_file(spec))]
    return {name: sys.modules.pop(name) for name in own if name != "__main__"}


@contextlib.contextmanager
def _in_sys_modules(module: types.ModuleType) -> Iterator[None]:
    """Dataclasses look their module up while they are defined."""
    sys.modules[module.__name__] = module
    try:
        yield
    finally:
        sys.modules.pop(module.__name__, None)


def place_of(error: BaseException) -> str:
    """The last line of the user's code that the error passed through, if any did."""
    place = ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        if is_own(frame.f_globals.get("__name__", ""), file := frame.f_globals.get("__file__")):
            place = f" ({file}, line {line})"
    return place


@contextlib.contextmanager
def explained(what: str) -> Iterator[None]:
    """Whatever the user's settings or code make go wrong here becomes one message."""
    try:
        yield
    except GaitjaxError:
        raise
    except Exception as error:
        raise GaitjaxError(f"{what}: {type(error).__name__}: {error}{place_of(error)}") from error
