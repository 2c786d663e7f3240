"""Train the edge network: edges.py DATA WORK.

It learns first from photos and generated scenes, and then from every field. A run that is stopped
goes on from its checkpoint in WORK.
"""

import argparse
from pathlib import Path

import fields
import numpy as np
import teacher
import torch
import views
import widths
from torch import nn
from torch.nn import functional

BATCH, CROP = 8, 192
#: The steps of each stage, and how often each source is drawn in it.
FIRST_STEPS, SECOND_STEPS = 13_000, 15_000
FIRST = {"photos": 0.42, "taught": 0.3, "trays": 0.04, "generated": 0.24}
SECOND = {
    "photos": 0.34,
    "taught": 0.16,
    "trays": 0.04,
    "generated": 0.17,
    "nuclei": 0.13,
    "aerial": 0.09,
    "neurons": 0.07,
}
#: Each stage's rate goes from one share of its peak to another.
FIRST_RATES, SECOND_RATES = (1, 0.4), (0.7, 0.005)
SCENES, SAVE_EVERY = 1600, 500
EMBEDDING, STRIDE, TAUGHT_CHANNELS = 12, 4, 32
CONTOUR_WEIGHT = 3.0
#: The weights of the losses: contours, embedding, region size, scale, and DINOv2's features.
WEIGHTS = (1, 0.15, 0.05, 0.03, 0.1)
#: This share of the views has objects under the first width. Under the second, they teach only that.
COARSE_SHARE, NARROW, UNRESOLVED = 0.12, 18, 8


def layer(inputs, outputs, stride=1, dilation=1, size=3):
    padding = dilation * ((size - 1) // 2)
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, padding, dilation, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(),
    )


def doubled(features):
    return functional.interpolate(features, scale_factor=2.0)


class EdgeNet(nn.Module):
    """A U-Net that works at half size and below. Sides must be multiples of 16.

    It gives a contour logit for each pixel; for each 4x4 block, an embedding that is alike within
    a region, then that region's log size; for each 16x16 block, the logit that its objects are
    narrow and a guess at DINOv2's features, which serve only to learn from; and the input of `widths`.
    """

    def __init__(self):
        super().__init__()
        self.down2 = nn.Sequential(layer(3, 16, 2, size=4), layer(16, 16))
        self.down4 = nn.Sequential(layer(16, 32, 2), layer(32, 32))
        self.down8 = nn.Sequential(layer(32, 48, 2), layer(48, 48))
        self.down16 = nn.Sequential(layer(48, 64, 2), layer(64, 64))
        self.down32 = layer(64, 96, 2)
        self.context = nn.ModuleList([layer(96, 96), layer(96, 96, dilation=2)])
        self.up32 = layer(96, 64, size=1)
        self.mix16 = layer(64, 64)
        self.up16 = layer(64, 48, size=1)
        self.up8 = layer(48, 32)
        self.up4 = layer(32, 16)
        self.contours = nn.Sequential(nn.Conv2d(16, 4, 3, padding=1), nn.PixelShuffle(2))
        self.wide = nn.Conv2d(48, EMBEDDING + 1, 1)
        self.near = nn.Conv2d(48, EMBEDDING + 1, 1)
        self.coarse = nn.Conv2d(64, 1 + TAUGHT_CHANNELS, 1)
        self.widths = widths.width_head(64 + 48)

    def forward(self, rgb):
        half = self.down2(rgb)
        quarter = self.down4(half)
        eighth = self.down8(quarter)
        sixteenth = self.down16(eighth)
        coarsest = self.down32(sixteenth)
        for wider in self.context:
            coarsest = coarsest + wider(coarsest)
        height, width = sixteenth.shape[2:]
        sixteenth = sixteenth + doubled(self.up32(coarsest))[..., :height, :width]
        sixteenth = sixteenth + self.mix16(sixteenth)
        eighth = eighth + doubled(self.up16(sixteenth))
        quarter = quarter + doubled(self.up8(eighth))
        decoded = self.up4(quarter)
        blocks = self.near(torch.cat([quarter, decoded], 1)) + doubled(self.wide(eighth))
        features = torch.cat([sixteenth, functional.avg_pool2d(eighth, 2)], 1)
        return self.contours(half + doubled(decoded)), blocks, self.coarse(sixteenth), features


def contour_share(truths):
    """The share of the truths in which each pixel has a 4-neighbour of another label."""
    marked = np.zeros(truths.shape, bool)
    down, right = truths[:, 1:] != truths[:, :-1], truths[:, :, 1:] != truths[:, :, :-1]
    marked[:, 1:] |= down
    marked[:, :-1] |= down
    marked[:, :, 1:] |= right
    marked[:, :, :-1] |= right
    return marked.mean(0, dtype=np.float32)


def targets(view, rng):
    """What the network should give for a view, and how much each answer weighs."""
    resolved = view.width is None or view.width >= UNRESOLVED
    contours = contour_share(view.truths)
    known = (view.truths[0] > 0) | (contours > 0) | (not view.partial)
    blocks = view.truths[:, STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE]
    shape, blocks = np.array(blocks.shape[1:]), blocks.reshape(len(blocks), -1)
    marked = ((blocks[0] > 0) | (not view.partial)) & resolved
    one = rng.integers(shape, size=(1000, 2))
    reach = rng.choice([2, 5, 12], (len(one), 1))
    other = (one + rng.normal(0, reach, one.shape).round().astype(int)).clip(0, shape - 1)
    one, other = one @ (shape[1], 1), other @ (shape[1], 1)
    sizes = np.mean([np.log(np.bincount(each).clip(1, 1000))[each] for each in blocks], axis=0)
    taught = view.patches is not None
    return {
        "image": view.image,
        "contours": contours,
        "known": known & resolved,
        "one": one,
        "other": other,
        "same": (blocks[:, one] == blocks[:, other]).mean(0, dtype=np.float32),
        "paired": (marked[one] | marked[other]) & (one != other),
        "sizes": sizes.astype(np.float32) - 5,
        "marked": marked,
        "narrow": np.float32(view.width is not None and 1 / (1 + (view.width / NARROW) ** 6)),
        "patches": view.patches if taught else np.zeros((*shape // 4, TAUGHT_CHANNELS), np.float32),
        "taught": taught,
    }


def losses(net, samples):
    true = {key: torch.from_numpy(np.stack([s[key] for s in samples])) for key in samples[0]}
    with torch.autocast("cpu"):
        outputs = net(true["image"].contiguous().permute(0, 3, 1, 2) / 255 - 0.5)
    contours, blocks, coarse = (output.float() for output in outputs[:3])
    entropy = functional.binary_cross_entropy_with_logits
    blocks = blocks.flatten(2)
    one, other = (
        blocks[:, :-1].gather(2, true[side][:, None].expand(-1, EMBEDDING, -1))
        for side in ("one", "other")
    )
    # exp(-apart) should be the share of the truths that join the two blocks.
    apart = (one - other).square().mean(1) + 1e-2
    pairs = true["same"] * apart - (1 - true["same"]) * torch.log(-torch.expm1(-apart))
    sizes = functional.smooth_l1_loss(blocks[:, -1], true["sizes"], reduction="none")
    weight = torch.tensor(CONTOUR_WEIGHT)
    return torch.stack(
        [
            entropy(contours[:, 0], true["contours"], true["known"].float(), pos_weight=weight),
            (pairs * true["paired"]).mean(),
            (sizes * true["marked"]).mean(),
            entropy(coarse[:, 0].mean((1, 2)), true["narrow"]),
            (
                (coarse[:, 1:].movedim(1, -1) - true["patches"]).square().mean((1, 2, 3))
                * true["taught"]
            ).mean(),
        ]
    )


def draw(sources, shares, rng):
    examples = sources[
        rng.choice(list(shares), p=np.array([*shares.values()]) / sum(shares.values()))
    ]
    example = examples[rng.integers(len(examples))]
    zoom = views.usual_zoom(example, rng)
    if example.width is not None and rng.random() < COARSE_SHARE:
        zoom = min(np.exp(rng.uniform(np.log(1.5), np.log(NARROW))) / example.width, 1)
    return targets(views.view(example, (CROP, CROP), zoom, rng), rng)


class Muon(torch.optim.Optimizer):
    """Momentum with each kernel's update orthogonalised (Jordan et al., 2024).

    PyTorch's own takes no convolutions.
    """

    def __init__(self, parameters, lr, weight_decay):
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            for weight in group["params"]:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                momentum.lerp_(weight.grad, 0.1)
                update = weight.grad.lerp(momentum, 0.9).flatten(1)
                update = (update / (update.norm() + 1e-12)).bfloat16()
                for _ in range(5):
                    gram = update @ update.T
                    update = 3.4445 * update + (2.0315 * gram @ gram - 4.775 * gram) @ update
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update.view(weight.shape), alpha=group["lr"])


def train(net, sources, shares, steps, rates, checkpoint):
    """One stage, which draws from the sources by their `shares`."""
    heads = {
        p for head in (net.contours, net.wide, net.near, net.coarse) for p in head.parameters()
    }
    learned = [p for name, p in net.named_parameters() if not name.startswith("widths")]
    kernels = [p for p in learned if p.ndim == 4 and p not in heads]
    others = [p for p in learned if p.ndim != 4 or p in heads]
    optimisers = {
        0.01: Muon(kernels, 0.01, 0.05),
        0.004: torch.optim.AdamW(others, 0.004, fused=True),
    }
    parts, done, total = [net.train(), *optimisers.values()], 0, 0
    if checkpoint.exists():
        done, *states = torch.load(checkpoint)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
    for step in range(done + 1, steps + 1):
        rng = np.random.default_rng([steps, step])
        loss = losses(net, [draw(sources, shares, rng) for _ in range(BATCH)])
        (loss @ torch.tensor(WEIGHTS)).backward()
        share = min(step / 100, np.interp(step, (0, steps), rates))
        for peak, optimiser in optimisers.items():
            optimiser.param_groups[0]["lr"] = float(peak * share)
            optimiser.step()
            optimiser.zero_grad()
        total += loss.detach().numpy() / SAVE_EVERY
        if step % SAVE_EVERY == 0:
            print(f"step {step}: losses {total.round(4)}", flush=True)
            torch.save([step, *(p.state_dict() for p in parts)], checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)
            total = 0


class Shipped(nn.Module):
    """The network as wavecut calls it: bytes in, and channels last."""

    def __init__(self, net):
        super().__init__()
        self.net = net

    def forward(self, rgb):
        contours, blocks, _, features = self.net(rgb.permute(2, 0, 1)[None].float() / 255 - 0.5)
        strength = (contours[0, 0].sigmoid() * 255).to(torch.uint8)
        return strength, blocks[0].permute(1, 2, 0), self.net.widths(features)[0].permute(1, 2, 0)


def export(net, sources, target, count=widths.VIEWS):
    widths.fit_widths(net, sources, count)
    torch.onnx.export(
        Shipped(net).eval(),
        (torch.zeros(80, 112, 3, dtype=torch.uint8),),
        target,
        input_names=["rgb"],
        output_names=["contours", "blocks", "widths"],
        dynamic_axes={"rgb": {0: "height", 1: "width"}},
        opset_version=17,
        dynamo=False,
    )


def read_sources(data, work):
    work.mkdir(exist_ok=True)
    sources = fields.read_sources(data, SCENES, seed=0)
    photos = sources["photos"], teacher.taught_examples(data)
    photos = [list(teacher.with_patches(each, work)) for each in photos]
    sources["photos"], sources["taught"] = teacher.reduced(photos, TAUGHT_CHANNELS)
    return sources


def new_network():
    torch.manual_seed(0)
    return EdgeNet().to(memory_format=torch.channels_last)


def first_stage(sources, work):
    net = new_network()
    train(net, sources, FIRST, FIRST_STEPS, FIRST_RATES, work / "first.pt")
    return net


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    sources = read_sources(arguments.data, arguments.work)
    net = first_stage(sources, arguments.work)
    export(net, {name: sources[name] for name in FIRST}, arguments.work / "first.onnx")
    train(net, sources, SECOND, SECOND_STEPS, SECOND_RATES, arguments.work / "second.pt")
    export(net, sources, Path(__file__).parents[1] / "src/wavecut/models/edges.onnx")
