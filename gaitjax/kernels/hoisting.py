"""Products of weights alone, taken out of a function that is called many times with the same."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Literal
from jaxtyping import Array

from gaitjax.kernels.program import Operation, Program, plainly

Product = Callable[[Program, Operation], Array]


def products_of_weights(function: Callable[..., Any], weights: Any, *like: Any) -> list[Array]:
    """Those in `function(weights, *inputs)`, for inputs of these shapes. XLA drops the rest."""
    found: list[Array] = []

    def noted(program: Program, operation: Operation) -> Array:
        found.append(plainly(operation, *map(program.array, operation.invars)))
        return found[-1]

    _run(noted, function, weights, *map(jnp.zeros_like, like))
    return found


def given(function: Callable[..., Any], products: list[Array], weights: Any, *inputs: Any) -> Any:
    """`function(weights, *inputs)`, from its `products_of_weights`."""
    in_turn = iter(products)
    return _run(lambda *_: next(in_turn), function, weights, *inputs)


def _run(product: Product, function: Callable[..., Any], weights: Any, *inputs: Any) -> Any:
    traced, shapes = jax.make_jaxpr(partial(function, weights), return_shape=True)(*inputs)
    varying = set(traced.jaxpr.invars)

    def varies(operation: Operation) -> bool:
        return any(not isinstance(atom, Literal) and atom in varying for atom in operation.invars)

    for operation in filter(varies, traced.jaxpr.eqns):
        varying.update(operation.outvars)
    program = Program(traced, training=False)
    program.values.update(zip(traced.jaxpr.invars, jax.tree.leaves(inputs), strict=True))
    results = program.run({"dot_general": lambda p, op: None if varies(op) else product(p, op)})
    return jax.tree.unflatten(jax.tree.structure(shapes), results)
