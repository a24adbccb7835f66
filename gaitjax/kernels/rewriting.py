"""Which operations of a plain function have a fast equal. Each rule checks what it relies on."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from gaitjax.kernels import activations, convolution, device, spectrum
from gaitjax.kernels.affine import Affine, Squared
from gaitjax.kernels.graph import graph_convolution, possibly_nonzero
from gaitjax.kernels.program import Atom, Operation, Program, Rule, is_activation

_CHANNELS_LAST = ((0, 3, 1, 2), (3, 2, 0, 1), (0, 3, 1, 2))


def fast(function: Callable[..., Any], *, training: bool = False) -> Callable[..., Any]:
    """Equals `function` up to rounding, in value and in `jax.grad`. Run it under `compiled`.

    `training` says that its gradient will be taken, which makes other paths the fastest.
    """

    def rewritten(*arguments: Any, **options: Any) -> Any:
        call = functools.partial(function, *arguments, **options)
        if not device.switched_on():
            return call()
        traced, shapes = jax.make_jaxpr(call, return_shape=True)()
        return jax.tree.unflatten(jax.tree.structure(shapes), Program(traced, training).run(RULES))

    return rewritten


def for_each(function: Callable[..., Array], batches: Sequence[Sequence[Array]]) -> Sequence[Array]:
    """`function(*batch)` in training. An accelerator joins the products, but no statistics."""
    one = fast(function, training=True)
    if len(batches) == 1 or not device.tuned_for_accelerator():
        return [one(*batch) for batch in batches]
    return jnp.unstack(jax.vmap(one)(*map(jnp.stack, zip(*batches, strict=True))))


def _is_usual_product(program: Program, operation: Operation) -> bool:
    """Of one floating type throughout, with no batch axes, and with no precision of its own."""
    atoms = (*operation.invars, *operation.outvars)
    return (
        len({atom.aval.dtype for atom in atoms}) == 1
        and is_activation(atoms[-1])
        and operation.params["precision"] == program.usual_precision
    )


def _spread(program: Program, atom: Atom, axes: tuple[int, ...], like: Atom) -> Array | None:
    """The small array of which `atom` is a broadcast along all of `like`'s axes but `axes`."""
    broadcast = program.made_by(atom, "broadcast_in_dim")
    if not broadcast or broadcast.params["broadcast_dimensions"] != axes:
        return None
    small = broadcast.invars[0]
    if small.aval.shape != tuple(like.aval.shape[axis] for axis in axes):
        return None
    return jnp.asarray(program.unrounded(small), jnp.float32)


def _by_channel(program: Program, operation: Operation) -> tuple[Affine, Array] | None:
    """The operands, if one is an activation and the other holds one number per channel."""
    (result,), orders = operation.outvars, [operation.invars]
    if operation.primitive.name != "sub":
        orders.append(operation.invars[::-1])
    for large, small in orders if is_activation(result) else ():
        values = _spread(program, small, (result.aval.ndim - 1,), result)
        if values is not None and large.aval.shape == result.aval.shape:
            return program.affine(large), values
    return None


def _add(program: Program, operation: Operation) -> Affine | None:
    if found := _by_channel(program, operation):
        return found[0].plus(found[1])
    a, b = map(program.value, operation.invars)
    both = isinstance(a, Affine) and isinstance(b, Affine) and a.shape == b.shape
    return a.plus(b.shift, *b.terms) if both and len(a.terms) == len(b.terms) == 1 else None


def _subtract(program: Program, operation: Operation) -> Affine | None:
    return (found := _by_channel(program, operation)) and found[0].plus(-found[1])


def _multiply(program: Program, operation: Operation) -> Affine | None:
    return (found := _by_channel(program, operation)) and found[0].times(found[1])


def _cast(program: Program, operation: Operation) -> Affine | None:
    (x,), (result,) = operation.invars, operation.outvars
    if not (is_activation(x) and is_activation(result)):
        return None
    lazy = result.aval.dtype == "float32" or isinstance(program.value(x), Affine)
    return replace(program.affine(x), dtype=result.aval.dtype) if lazy else None


def _square(program: Program, operation: Operation) -> Squared | None:
    root = program.value(operation.invars[0])
    return Squared(root) if isinstance(root, Affine) else None


def _sum(program: Program, operation: Operation) -> Array | None:
    (x,) = operation.invars
    by_channel = tuple(operation.params["axes"]) == tuple(range(x.aval.ndim - 1))
    if not (is_activation(x) and by_channel and x.aval.dtype == "float32"):
        return None
    value = program.value(x)
    squared = isinstance(value, Squared)
    affine = value.root if squared else program.affine(x)
    return affine.total(squared=squared) if len(affine.terms) == 1 else None


def _product(program: Program, operation: Operation) -> Affine | None:
    x, kernel = operation.invars
    over_channels = operation.params["dimension_numbers"] == (((x.aval.ndim - 1,), (0,)), ((), ()))
    if not (over_channels and kernel.aval.ndim == 2 and _is_usual_product(program, operation)):
        return None
    return Affine.of(program.array(x), program.unrounded(kernel))


def _graph_convolution(program: Program, operation: Operation) -> Array | Affine | None:
    """The two `einsum`s of equation 1 end in a transposition. XLA drops what led up to it."""
    mixed = program.made_by(operation.invars[0], "dot_general")
    shifted = mixed and program.made_by(mixed.invars[1], "add")
    by_hop = shifted and program.made_by(shifted.invars[0], "dot_general")
    if not (mixed and shifted and by_hop and operation.params["permutation"] == (1, 2, 0, 3)):
        return None
    (adjacency, _), (x, kernel) = mixed.invars, by_hop.invars
    if (
        by_hop.params["dimension_numbers"] != (((3,), (1,)), ((), ()))
        or mixed.params["dimension_numbers"] != (((0, 1), (3, 2)), ((), ()))
        or (x.aval.ndim, kernel.aval.ndim) != (4, 3)
        or adjacency.aval.shape != (kernel.aval.shape[0], x.aval.shape[2], x.aval.shape[2])
        or shifted.outvars[0].aval.shape != by_hop.outvars[0].aval.shape
        or not all(_is_usual_product(program, product) for product in (mixed, by_hop))
        or (bias := _spread(program, shifted.invars[1], (3, 4), by_hop.outvars[0])) is None
    ):
        return None
    weights = program.unrounded(kernel), bias, program.unrounded(adjacency)
    return graph_convolution(program.array(x), *weights, possibly_nonzero(program, adjacency))


def _convolution(program: Program, operation: Operation) -> Array | None:
    options = operation.params
    if not (
        _is_usual_product(program, operation)
        and tuple(options["dimension_numbers"]) == _CHANNELS_LAST
        and options["feature_group_count"] == options["batch_group_count"] == 1
        and options["rhs_dilation"] == (1, 1)
    ):
        return None
    x, kernel = map(program.array, operation.invars)
    strides, spacing, padding = (options[k] for k in ("window_strides", "lhs_dilation", "padding"))
    (height, width), stride = kernel.shape[:2], max(*strides, *spacing)
    if not all(0 <= pad < kernel.shape[axis] for axis in (0, 1) for pad in padding[axis]):
        return None
    if width == 1 < height == sum(padding[0]) + 1 and strides[1] == 1 and spacing == (1, 1):
        if not device.on_cpu():
            return None
        return spectrum.convolution(x, kernel[:, 0], stride, padding[0][0])
    if height == width and (strides, spacing) == ((stride, stride), (1, 1)):
        geometry = convolution.Geometry(stride, padding, x.shape[1:3])
        return convolution.convolution(geometry, x, kernel, program.training)
    if height == width and (strides, spacing) == ((1, 1), (stride, stride)):
        # It is the transpose of a convolution of that stride, with the kernel turned back.
        padding = tuple((width - 1 - before, width - 1 - after) for before, after in padding)
        geometry = convolution.Geometry(stride, padding, operation.outvars[0].aval.shape[1:3])
        turned = kernel.swapaxes(2, 3)[:, ::-1][::-1]
        return convolution.transposed(geometry, x, turned, program.training)
    return None


RULES: dict[str, Rule] = {
    "add": _add,
    "sub": _subtract,
    "mul": _multiply,
    "convert_element_type": _cast,
    "square": _square,
    "reduce_sum": _sum,
    "dot_general": _product,
    "transpose": _graph_convolution,
    "conv_general_dilated": _convolution,
    "custom_jvp_call": activations.with_own_gradient,
    "jit": activations.leaky_relu,
}
