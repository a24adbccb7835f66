"""A traced function, run again one operation at a time, so that rules can replace some."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import ClosedJaxpr, Literal
from jaxtyping import Array

from gaitjax.kernels.affine import Affine, Squared

# A `JaxprEqn`, and one of its operands or results.
Operation = Any
Atom = Any
# Returns what equals the operation's one result, or None to leave the operation as it is.
Rule = Callable[["Program", Operation], Any]


def is_activation(atom: Atom) -> bool:
    return atom.aval.ndim > 2 and atom.aval.dtype in ("float32", "bfloat16") and atom.aval.size > 0


def plainly(operation: Operation, *operands: Array) -> Any:
    with operation.ctx.manager:
        primitive = operation.primitive
        return primitive.bind(*operands, **primitive.get_bind_params(operation.params))


class Program:
    def __init__(self, traced: ClosedJaxpr, training: bool) -> None:
        self.training = training
        self.values: dict[Atom, Any] = dict(zip(traced.jaxpr.constvars, traced.consts, strict=True))
        self._jaxpr = traced.jaxpr
        self._affines: dict[Atom, Affine] = {}
        self._made_by = {out: op for op in traced.jaxpr.eqns for out in op.outvars}
        # What the caller's settings give a product that asks for no precision of its own.
        square = jax.ShapeDtypeStruct((2, 2), "float32")
        self.usual_precision = (
            jax.make_jaxpr(jax.lax.dot)(square, square).eqns[0].params["precision"]
        )

    def run(self, rules: Mapping[str, Rule]) -> Sequence[Array]:
        for operation in self._jaxpr.eqns:
            rule = rules.get(operation.primitive.name)
            if rule and (result := rule(self, operation)) is not None:
                results = [result]
            else:
                result = plainly(operation, *map(self.array, operation.invars))
                results = result if operation.primitive.multiple_results else [result]
            self.values.update(zip(operation.outvars, results, strict=True))
        return [self.array(atom) for atom in self._jaxpr.outvars]

    def value(self, atom: Atom) -> Any:
        return atom.val if isinstance(atom, Literal) else self.values[atom]

    def array(self, atom: Atom) -> Array:
        value = self.value(atom)
        return value.computed if isinstance(value, Affine | Squared) else value

    def affine(self, atom: Atom) -> Affine:
        """The same one for each reader of an array, so that they share its statistics."""
        if isinstance(value := self.value(atom), Affine):
            return value
        return self._affines.setdefault(atom, Affine.of(jnp.asarray(self.array(atom))))

    def made_by(self, atom: Atom, primitive: str) -> Operation | None:
        operation = None if isinstance(atom, Literal) else self._made_by.get(atom)
        return operation if operation and operation.primitive.name == primitive else None

    def unrounded(self, atom: Atom) -> Array:
        """A weight as it was before the layer rounded it from float32 to bfloat16."""
        cast = self.made_by(atom, "convert_element_type")
        if cast and (cast.invars[0].aval.dtype, atom.aval.dtype) == ("float32", "bfloat16"):
            atom = cast.invars[0]
        return self.array(atom)
