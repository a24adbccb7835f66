"""Where a config's fields become values. Code below this takes what it needs, not the config."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import flax.linen as nn
from ml_collections import ConfigDict

from gaitjax.errors import GaitjaxError

Factory = Callable[..., Any]


class Settings:
    """`read` holds the paths of the fields that something has taken."""

    def __init__(self, config: ConfigDict) -> None:
        self._config = config
        self.read: set[str] = set()

    def peek(self, path: str, default: Any = None) -> Any:
        value = self._config
        for name in path.split("."):
            if not isinstance(value, ConfigDict) or name not in value:
                return default
            value = value[name]
        return value

    def get(self, path: str, default: Any = None) -> Any:
        self.read.add(path)
        return self.peek(path, default)

    def resolve(
        self, path: str, known: Mapping[str, Factory], default: str = "", **offered: Factory
    ) -> Factory:
        """A name among `known`, or the user's own class or function, with its settings bound.

        `path` holds that choice, or is a section with the choice as `name` beside its settings.
        """
        field = f"{path}.name" if isinstance(self.peek(path), ConfigDict) else path
        choice = self.get(field) or default
        if not (callable(choice) or (isinstance(choice, str) and choice in known)):
            raise GaitjaxError(
                f"config.{field} is {choice!r}. Use one of {', '.join(known)}, or a class or a "
                "function of your own."
            )
        return self.bound(choice if callable(choice) else known[choice], path, **offered)

    def bound(self, factory: Factory, section: str, /, **offered: Factory) -> Factory:
        """Gives each parameter the section's field of its name, or else what `offered` makes."""
        if isinstance(factory, nn.Module):
            raise GaitjaxError(f"config.{section} takes a module's class, not an instance of it.")
        parameters, takes_any = _parameters(factory)
        fields = self.peek(section)
        names = (
            [name for name in fields if name != "name"] if isinstance(fields, ConfigDict) else []
        )
        given = {n: self.get(f"{section}.{n}") for n in names if takes_any or n in parameters}
        taken = given.keys() | getattr(factory, "keywords", {}).keys()
        made = {n: make() for n, make in offered.items() if n in parameters and n not in taken}
        return functools.partial(factory, **made, **given)


def _parameters(factory: Factory) -> tuple[set[str], bool]:
    """Their names, and whether it takes any. A class passes `**kwargs` on to its base class."""
    own = inspect.signature(factory).parameters.values()
    names = {p.name for p in own if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
    names -= {"parent"}
    takes_any = any(p.kind is p.VAR_KEYWORD for p in own)
    if takes_any and isinstance(factory, type) and factory.__mro__[1] is not object:
        inherited, takes_any = _parameters(factory.__mro__[1])
        names |= inherited
    return names, takes_any
