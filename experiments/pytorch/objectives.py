"""The two papers' training steps in plain PyTorch."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from gaitjax.experiments.pytorch.twins import Images
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn import functional

Network = Callable[..., Tensor]


def supcon(
    embeddings: Float[Tensor, "batch size"], people: Int[Tensor, " batch"], loss: Any
) -> Float[Tensor, ""]:
    itself = torch.eye(len(people), dtype=torch.bool, device=people.device)
    logits = (embeddings @ embeddings.T / loss.temperature).masked_fill(itself, -1e9)
    positives = (people[:, None] == people) & ~itself
    per_anchor = (logits.log_softmax(1) * positives).sum(1) / positives.sum(1)
    return -loss.temperature / loss.base_temperature * per_anchor.mean()


def strip_triplet(
    embeddings: Float[Tensor, "batch strips size"], people: Int[Tensor, " batch"], loss: Any
) -> Float[Tensor, ""]:
    x = embeddings.float().transpose(0, 1)
    squares = x.square().sum(2)
    apart = (squares[:, :, None] + squares[:, None] - 2 * x @ x.mT).clamp(min=1e-6).sqrt()
    same = people[:, None] == people
    terms = (apart[..., None] - apart[:, :, None] + loss.margin).relu()
    terms = (terms * (same[..., None] & ~same[:, None])).flatten(1)
    return (terms.sum(1) / (terms > 0).sum(1).clamp(min=1)).mean()


def descend(loss: Tensor, optimizer: torch.optim.Optimizer) -> Tensor:
    optimizer.zero_grad()
    loss.backward(inputs=optimizer.param_groups[0]["params"])
    optimizer.step()
    return loss.detach()


def _entropy(logits: Tensor, answer: float) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, torch.full_like(logits, answer))


def gan_step(
    players: Mapping[str, Network],
    optimizers: Mapping[str, torch.optim.Optimizer],
    images: tuple[Images, Images, Images],
    slack: float,
) -> dict[str, Tensor]:
    """`images` are the sources, their targets, and other people's targets."""
    source, target, other = images
    real_fake, identity = players["real_fake"], players["identity"]
    fake = players["generator"](source)
    fixed = fake.detach()
    losses = {}
    loss = _entropy(real_fake(target), 1) + _entropy(real_fake(fixed), 0)
    losses["real_fake_loss"] = descend(loss / 2, optimizers["real_fake"])
    loss = _entropy(identity(source, target), 1) + _entropy(identity(source, other), 0)
    loss = loss + _entropy(identity(source, fixed), 0)
    losses["identity_loss"] = descend(loss / 3, optimizers["identity"])
    loss = _entropy(real_fake(fake), 1) + slack * _entropy(identity(source, fake), 1)
    return losses | {"generator_loss": descend(loss, optimizers["generator"])}


def optimizer(network: nn.Module, settings: Any, **options: Any) -> torch.optim.Optimizer:
    if settings.name == "sgd":
        numbers = settings.learning_rate, settings.momentum, 0, settings.weight_decay
        return torch.optim.SGD(network.parameters(), *numbers, fused=options.get("fused"))
    return torch.optim.Adam(
        network.parameters(),
        settings.learning_rate,
        betas=(settings.get("beta1", 0.9), 0.999),
        weight_decay=settings.get("weight_decay", 0),
        **options,
    )
