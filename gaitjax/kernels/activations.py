"""The rules for ReLU, LeakyReLU and maxima. Each is known by its formula and its derivative's."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Literal
from jaxtyping import Array

from gaitjax.kernels import device, maxima, moments, rectifier
from gaitjax.kernels.affine import Affine
from gaitjax.kernels.program import Atom, Operation, Program, is_activation, plainly

Shape = jax.ShapeDtypeStruct
_USUAL_SLOPE = 0.01


def _formula(function: Callable[[Array], Any], shape: Shape) -> str:
    return str(jax.make_jaxpr(lambda x, dx: jax.jvp(function, [x], [dx]))(shape, shape))


def _computes(operation: Operation, formula: Callable[[Shape], str], *settings: Any) -> bool:
    x = operation.invars[0].aval
    shape = Shape(x.shape, x.dtype, sharding=x.sharding)
    return _formula(lambda x: plainly(operation, x, *settings), shape) == formula(shape)


_formula_of_relu = functools.lru_cache(functools.partial(_formula, jax.nn.relu))


@functools.lru_cache
def _formula_of_maximum(axis: int, shape: Shape) -> str:
    """Written out here, so that an edit of the layer's own is not taken for it."""

    def value_and_tangent(x: Array, change: Array) -> list[Array]:
        largest = x.max(axis)
        first = jax.nn.one_hot(x.argmax(axis), x.shape[axis], dtype=bool, axis=axis)
        return [largest, jnp.where(first, change, 0).sum(axis)]

    return str(jax.make_jaxpr(value_and_tangent)(shape, shape))


def with_own_gradient(program: Program, operation: Operation) -> Array | None:
    """JAX's ReLU, or a maximum whose first place gets the gradient."""
    x, steps = operation.invars[0], operation.params["call_jaxpr"].eqns
    if len(operation.invars) > 1 or not is_activation(x):
        return None
    if [step.primitive.name for step in steps] != ["reduce_max"]:
        return _rectified(program, x, 0) if _computes(operation, _formula_of_relu) else None
    axis = steps[0].params["axes"][0]
    if x.aval.shape[axis] > maxima.LONGEST_AXIS:
        return None
    same = _computes(operation, functools.partial(_formula_of_maximum, axis))
    return maxima.maximum(program.array(x), axis) if same else None


def leaky_relu(program: Program, operation: Operation) -> Array | None:
    if operation.params["name"] != "leaky_relu" or not operation.invars:
        return None
    if device.on_cpu() and not program.training:  # As it is, it joins the pass that reads it.
        return None
    x, *given = operation.invars
    if not (is_activation(x) and len(given) < 2 and all(isinstance(g, Literal) for g in given)):
        return None
    settings = [literal.val for literal in given]
    slope = float(settings[0]) if given else _USUAL_SLOPE
    formula = functools.partial(_formula, lambda x: jax.nn.leaky_relu(x, *settings))
    same = 0 < slope < 1 and _computes(operation, formula, *settings)
    return _rectified(program, x, slope) if same else None


def _rectified(program: Program, atom: Atom, slope: float) -> Array:
    value, shape = program.value(atom), atom.aval.shape
    if device.on_cpu():
        return rectifier.alone(program.array(atom), slope)
    if _holds_a_product(program, atom):
        rows = program.array(atom).reshape(-1, shape[-1])
        return rectifier.after_product(rows, slope).reshape(shape)
    if isinstance(value, Affine) and len(value.terms) == 1 and value.shift is not None:
        ((source, scale),) = value.terms
        if scale is not None and moments.in_one_pass(source.x) and source.x.dtype == value.dtype:
            rows = source.x.reshape(-1, shape[-1])
            return rectifier.after_norm(rows, scale, value.shift, slope).reshape(shape)
    return (rectifier.after_product if slope else rectifier.alone)(program.array(atom), slope)


def _holds_a_product(program: Program, atom: Atom) -> bool:
    if isinstance(value := program.value(atom), Affine):
        return any(term.source.kernel is not None for term in value.terms)
    added = program.made_by(atom, "add")
    return bool(added and any(_holds_a_product(program, part) for part in added.invars))
