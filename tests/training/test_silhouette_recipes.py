"""The parts of OpenGait's recipes, against values worked out by hand or in plain NumPy."""

import itertools

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, special

import gaitjax
from gaitjax.data import synthetic
from gaitjax.layers.strips import maximum, xavier_as_one_tensor
from gaitjax.sampling import frames
from gaitjax.sampling.batches import WALK_CHOICES, Groups, balanced
from gaitjax.sampling.silhouette_augmentation import augment_silhouettes
from gaitjax.training.heads import StripHead
from gaitjax.training.losses import pair_softmax
from gaitjax.training.objectives import make_task
from gaitjax.training.optimizers import muon
from gaitjax.training.steps import initial_state

KEYS = jax.random.split(jax.random.key(0), 300)
CLIP = np.float32(synthetic.silhouette_walk(1, "nm", 1, 90).silhouettes[:2] / 255)


def test_the_loss_is_every_triplet_and_a_softmax_after_batchnorm():
    people, x = np.repeat([0, 2, 1], 2), np.random.default_rng(0).random((6, 2, 3), np.float32) / 2
    head = StripHead(classes=4)
    variables = jax.jit(head.init)(KEYS[0], x, people)
    found, _ = jax.jit(lambda v: head.apply(v, x, people, mutable=["batch_stats"]))(variables)

    by_strip = []
    for strip in x.swapaxes(0, 1):
        apart = np.linalg.norm(strip[:, None] - strip, axis=2)
        terms = [
            apart[a, p] - apart[a, n] + 0.2
            for a, p, n in itertools.product(range(6), repeat=3)
            if people[a] == people[p] != people[n]
        ]
        by_strip.append(np.mean([term for term in terms if term > 0]))
    assert found["triplet_loss"] == pytest.approx(np.mean(by_strip), rel=1e-5)

    params = jax.device_get(variables["params"])
    neck = (x - x.mean(0)) / np.sqrt(x.var(0) + 1e-5) * params["neck"]["scale"].reshape(2, 3)
    centres = params["centres"] / np.linalg.norm(params["centres"], axis=1, keepdims=True)
    cosines = np.einsum("bsf,sfc->sbc", neck / np.linalg.norm(neck, axis=2, keepdims=True), centres)
    entropy = -(0.9 * np.eye(4)[people] + 0.025) * special.log_softmax(16 * cosines, 2)
    assert found["softmax_loss"] == pytest.approx(entropy.sum(2).mean(), rel=1e-5)


@pytest.mark.parametrize(
    ("name", "rates"),
    [
        ("gaitset", {9_999: 0.1, 10_000: 0.01, 20_000: 1e-3, 29_999: 1e-3, 30_000: 1e-4}),
        ("gaitpart", {99_999: 1e-4, 100_000: 1e-5}),
        ("gaitbase", {19_999: 0.1, 20_000: 0.01, 40_000: 1e-3, 50_000: 1e-4}),
    ],
)
def test_the_rate_falls_at_the_published_steps(name, rates, small_dataset):
    optimizer = make_task(gaitjax.load_config(name), small_dataset("silhouettes")).optimizer
    assert {step: optimizer.learning_rate(step) for step in rates} == pytest.approx(rates)


def test_sgd_has_pytorchs_momentum_and_weight_decay(small_dataset):
    optimizer = make_task(gaitjax.load_config("gaitset"), small_dataset("silhouettes")).optimizer
    weight, state, wanted, velocity = np.float32(2), optimizer.init(np.float32(2)), 2.0, 0.0
    for step in range(3):
        weight, state = optimizer.update(weight, np.float32(0.01), state, step)
        velocity = 0.9 * velocity + 0.01 + 5e-4 * wanted
        wanted -= 0.1 * velocity
    assert weight == pytest.approx(wanted, rel=1e-6)


def test_a_head_starts_with_pytorchs_fans():
    weights = xavier_as_one_tensor(KEYS[0], (62, 128, 256))
    assert np.abs(weights).max() == pytest.approx((6 / (128 * 256 + 62 * 256)) ** 0.5, rel=1e-3)


@pytest.mark.parametrize(("choice", "share"), [("distinct", 2 / 12), ("by_condition", 0.47)])
def test_a_persons_walks_repeat_only_if_there_are_too_few(choice, share):
    people, conditions = np.repeat([0, 1], [1, 12]), np.repeat(["nm", "cl"], [11, 2])
    groups, weights = Groups.of(np.arange(13), people), WALK_CHOICES[choice](conditions)
    pairs = np.reshape(jax.vmap(lambda key: balanced(key, groups, 4, 2, weights))(KEYS), (-1, 2))
    many = pairs[pairs[:, 0] > 0]
    assert len(many) == len(KEYS) and many.all() and (many[:, 0] != many[:, 1]).all()
    assert (many >= 11).mean() == pytest.approx(share, abs=0.05)


def drawn(sampling, length, count):
    return np.array(jax.vmap(lambda k: frames.choose_frames(sampling, k, length, count))(KEYS))


def test_gaitparts_clips_are_30_of_40_frames_in_order():
    clips = drawn("windowed", 60, 30)
    assert (np.diff(clips) > 0).all() and np.ptp(clips, axis=1).max() == 39
    assert set(clips.ravel()) == set(range(60))
    assert set(drawn("windowed", 7, 30).ravel()) == set(range(7))


def test_paced_clips_are_up_to_a_fifth_faster_or_slower():
    clips = drawn("paced", 40, 21)
    assert set(np.ptp(clips, axis=1)) == set(range(16, 25)) and set(clips.ravel()) == set(range(40))
    assert (np.diff(drawn("paced", 21, 21)) >= 0).all()


@given(st.integers(1, 400), st.integers(2, 30))
def test_sliding_clips_cover_a_walk(length, count):
    clips = frames.sliding(length, count)
    assert clips.shape[1] == count and set(clips.ravel()) == set(range(length))
    assert (
        not ((np.diff(clips) - 1) % length).any() and (np.diff(clips[:, 0]) <= 0.75 * count).all()
    )


def augmented(clip, **settings):
    return np.array(jax.jit(jax.vmap(lambda key: augment_silhouettes(key, clip, **settings)))(KEYS))


def test_a_box_of_a_twentieth_to_a_fifth_is_erased_from_all_frames():
    holes = augmented(np.ones((2, 64, 64), np.float32), erase_probability=0.3) == 0
    shares = holes[:, 0].sum((1, 2)) / (64 * 44)
    assert (holes[:, 0] == holes[:, 1]).all() and holes[..., 10:54].sum() == holes.sum()
    assert (shares > 0).mean() == pytest.approx(0.3, abs=0.07)
    assert 0.045 < shares[shares > 0].min() < 0.06 and 0.19 < shares.max() < 0.21


def test_a_clip_turns_as_a_whole_about_opengaits_centre():
    turned = augmented(CLIP, rotation=10.0, rotation_probability=1.0)[0, ..., 10:54]

    def error(degrees):
        cos, sin = special.cosdg(degrees), special.sindg(degrees)
        matrix, centre = np.array([[1, 0, 0], [0, cos, sin], [0, -sin, cos]]), [0, 22, 32]
        wanted = ndimage.affine_transform(
            CLIP[..., 10:54], matrix, centre - matrix @ centre, order=1, mode="grid-constant"
        )
        return np.abs(turned - wanted).max()

    assert min(map(error, np.linspace(-10, 10, 201))) < 0.05 < error(0)


def test_a_maximum_gives_its_gradient_to_the_first_of_equals():
    x = np.float32([[1, -2, 0], [3, -2, 0], [2, -5, 0]])
    wanted = [[0, 1, 1], [1, 0, 0], [0, 0, 0]]
    np.testing.assert_allclose(jax.grad(lambda x: maximum(x, 0).sum())(x), wanted)


def test_a_new_build_is_shared_by_a_persons_clips_and_keeps_head_and_feet(small_dataset):
    config = gaitjax.load_config(
        "silhouette_best", {"augment.coat": 0.0, "augment.distortion": 0.0}
    )
    walks = make_task(config, small_dataset("silhouettes")).walks
    values = np.uint8(np.rint(255 * np.stack([CLIP] * 3)))
    ann, bob, ann_again = np.array(jax.jit(walks.augmented)(KEYS[0], values, np.array([0, 1, 0])))
    assert (ann == ann_again).all() and np.abs(ann - bob).max() > 0.2
    assert ann[:, [0, -1]].any(2).all() and ann.sum() == pytest.approx(CLIP.sum(), rel=0.2)


def test_a_coat_widens_the_trunk_alone():
    growth = augmented(CLIP, coat=1.0).sum((0, 1, 3)) / len(KEYS) / CLIP.sum((0, 2))
    assert (growth[18:30] > 1.15).all()
    np.testing.assert_allclose(growth[np.r_[:3, 52:64]], 1, atol=0.01)


def test_pairs_are_each_set_against_the_other_people():
    logits = np.log([[9.0, 2, 1], [4, 9, 4], [1, 1, 9]])
    wanted = -(np.log(2 / (2 + 1)) + np.log(4 / (4 + 4))) / 2
    assert pair_softmax(logits, np.array([0, 0, 1])) == pytest.approx(wanted)


def test_muon_takes_orthogonal_steps_on_kernels_and_on_each_strip():
    random = np.random.default_rng(0)
    shapes = {"kernel": (2, 2, 3, 4), "matrices": (2, 12, 4), "bias": (4,)}
    gradients = {name: np.float32(random.normal(size=shape)) for name, shape in shapes.items()}
    gradients["matrices"][0] *= 100
    rule, zeros = muon(0.1), jax.tree.map(np.zeros_like, gradients)
    steps, _ = jax.jit(rule.update)(gradients, rule.init(zeros), zeros)
    matrices = np.concatenate([steps["kernel"].reshape(1, 12, 4), steps["matrices"]])
    np.testing.assert_allclose(np.linalg.svd(matrices, compute_uv=False), 0.1, rtol=0.35)
    assert (np.sign(steps["bias"]) == -np.sign(gradients["bias"])).all()


def test_a_sown_loss_is_added_and_leaves_no_trace_in_the_state(small_dataset, tiny):
    config = gaitjax.load_config("silhouette_best", tiny("silhouette_best"))
    task = make_task(config, small_dataset("silhouettes"))
    state, clips = initial_state(task, 0), np.repeat(CLIP[None], 3, axis=1).repeat(4, axis=0)
    params = state["network"]["params"], state["trainer"]["head"]
    batch = params, state, clips, np.array([0, 0, 1, 1]), KEYS[0]
    total, (network, _, metrics) = jax.jit(task.objective)(*batch)
    parts = [metrics[f"{name}_loss"] for name in ("pair", "softmax", "facing")]
    assert min(parts) > 0 and total == pytest.approx(sum(parts))
    assert network.keys() == state["network"].keys() == {"params", "batch_stats"}
