"""Train the edge network on BSDS500 train: edges.py BSDS500 CHECKPOINT.

Every tenth photo is held out, and the weights with the least loss on those are kept. A run
that is stopped goes on from its checkpoint.
"""

import argparse
import copy
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from scipy.io import loadmat
from torch import nn
from torch.nn import functional

STEPS, BATCH, CROP = 16_000, 6, 192
CHECK_EVERY = 500
EMBEDDING, EMBEDDING_STRIDE = 16, 8
CONTOUR_WEIGHT = 3.0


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

    It gives a contour logit for each pixel, and for each 8x8 block an embedding that is alike
    within a region.
    """

    def __init__(self):
        super().__init__()
        self.down2 = nn.Sequential(layer(3, 16, 2, size=4), layer(16, 16))
        self.down4 = nn.Sequential(layer(16, 32, 2), layer(32, 32))
        self.down8 = nn.Sequential(layer(32, 48, 2), layer(48, 48))
        self.down16 = layer(48, 64, 2)
        self.context = nn.ModuleList([layer(64, 64, dilation=2), layer(64, 64, dilation=3)])
        self.up16 = layer(64, 48, size=1)
        self.up8 = layer(48, 32)
        self.up4 = layer(32, 16)
        self.contours = nn.Sequential(nn.Conv2d(16, 4, 3, padding=1), nn.PixelShuffle(2))
        self.embedding = nn.Conv2d(48, EMBEDDING, 1)

    def forward(self, rgb):
        half = self.down2(rgb)
        quarter = self.down4(half)
        eighth = self.down8(quarter)
        coarse = self.down16(eighth)
        for wider in self.context:
            coarse = coarse + wider(coarse)
        eighth = eighth + doubled(self.up16(coarse))
        quarter = quarter + doubled(self.up8(eighth))
        half = half + doubled(self.up4(quarter))
        return self.contours(half), self.embedding(eighth)


def load(folder):
    """(image, truths) tensors: RGB in -0.5..0.5, and a label map for each human segmentation."""
    photos = []
    for path in sorted((folder / "images/train").glob("*.jpg")):
        cells = loadmat(folder / f"groundTruth/train/{path.stem}.mat")["groundTruth"][0]
        truths = np.stack([cell["Segmentation"][0, 0] for cell in cells]).astype(np.float32)
        image = torch.from_numpy(np.array(Image.open(path))).permute(2, 0, 1) / 255 - 0.5
        photos.append((image.contiguous(), torch.from_numpy(truths)))
    return photos


def augment(image, truths, rng):
    """A crop at a random scale, turn and mirroring, in a random light."""
    height, width = image.shape[1:]
    angle = rng.uniform(-np.pi, np.pi) if rng.random() < 0.3 else rng.normal(0, 0.1)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    side = CROP * np.exp(rng.uniform(-0.4, 0.45))
    reach = side / np.array([[width], [height]])
    centre = (rng.uniform(-1.1, 1.1, (2, 1)).clip(-1, 1)) * (1 - reach)
    matrix = np.hstack([turn * [rng.choice([-1, 1]), 1] * reach, centre])
    grid = functional.affine_grid(torch.tensor(matrix).float()[None], [1, 1, CROP, CROP], False)
    image = functional.grid_sample(image[None], grid, "bicubic", "reflection", False)[0]
    truths = functional.grid_sample(truths[None], grid, "nearest", "reflection", False)[0]

    image = (image + 0.5).clamp(0, 1) ** np.exp(rng.normal(0, 0.2))
    if rng.random() < 0.25:
        image = image[rng.permutation(3)]
    grey = image.mean(0)
    saturation = 0 if rng.random() < 0.08 else np.exp(rng.normal(0, 0.3))
    gains = torch.tensor(np.exp(rng.normal(0, 0.2) + rng.normal(0, 0.05, (3, 1, 1)))).float()
    return ((grey + saturation * (image - grey)) * gains).clamp(0, 1) - 0.5, truths


def contour_share(truths):
    """The share of the truths in which each pixel has a 4-neighbour of another label."""
    marked = torch.zeros_like(truths, dtype=torch.bool)
    down, right = truths[:, 1:] != truths[:, :-1], truths[:, :, 1:] != truths[:, :, :-1]
    marked[:, 1:] |= down
    marked[:, :-1] |= down
    marked[:, :, 1:] |= right
    marked[:, :, :-1] |= right
    return marked.float().mean(0)


def embedding_loss(embedding, truths, rng):
    """`exp(-distance ** 2)` between two blocks should be the share of truths that join them."""
    height, width = embedding.shape[1:]
    one = rng.integers((height, width), size=(1500, 2))
    other = (one + rng.normal(0, 5, one.shape).round().astype(int)).clip(0, (height - 1, width - 1))
    labels = truths[
        :, EMBEDDING_STRIDE // 2 :: EMBEDDING_STRIDE, EMBEDDING_STRIDE // 2 :: EMBEDDING_STRIDE
    ]
    same = (labels[:, *one.T] == labels[:, *other.T]).float().mean(0)
    apart = (embedding[:, *one.T] - embedding[:, *other.T]).square().mean(0) + 1e-2
    return (same * apart - (1 - same) * torch.log(-torch.expm1(-apart))).mean()


def losses(net, samples, rng):
    images = torch.stack([image for image, _ in samples])
    logits, embeddings = net(images.contiguous(memory_format=torch.channels_last))
    shares = torch.stack([contour_share(truths) for _, truths in samples])
    contours = functional.binary_cross_entropy_with_logits(
        logits[:, 0], shares, pos_weight=torch.tensor(CONTOUR_WEIGHT)
    )
    regions = [embedding_loss(e, t, rng) for e, (_, t) in zip(embeddings, samples, strict=True)]
    return torch.stack([contours, 0.15 * torch.stack(regions).mean()])


@torch.no_grad()
def held_out_losses(net, photos):
    net.eval()
    rng = np.random.default_rng(0)
    whole = [[(image[:, :-1, :-1], truths[:, :-1, :-1])] for image, truths in photos]
    result = torch.stack([losses(net, samples, rng) for samples in whole]).mean(0)
    net.train()
    return result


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
                update = update / (update.norm() + 1e-12)
                for _ in range(5):
                    gram = update @ update.T
                    update = 3.4445 * update + (2.0315 * gram @ gram - 4.775 * gram) @ update
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update.view(weight.shape), alpha=group["lr"])


def train(folder, checkpoint):
    torch.manual_seed(0)
    photos = load(folder)
    held_out, fitted = photos[::10], [p for index, p in enumerate(photos) if index % 10]
    net = EdgeNet().to(memory_format=torch.channels_last)
    heads = {*net.contours.parameters(), *net.embedding.parameters()}
    kernels = [p for p in net.parameters() if p.ndim == 4 and p not in heads]
    others = [p for p in net.parameters() if p.ndim != 4 or p in heads]
    optimisers = {0.01: Muon(kernels, 0.01, 0.1), 0.004: torch.optim.AdamW(others, 0.004)}
    parts = [net, *optimisers.values()]
    state = {"step": 0, "least": np.inf}
    if checkpoint.exists():
        state = torch.load(checkpoint)
        for part, saved in zip(parts, state["parts"], strict=True):
            part.load_state_dict(saved)
    for step in range(state["step"] + 1, STEPS + 1):
        rng = np.random.default_rng(step)
        samples = [augment(*fitted[index], rng) for index in rng.integers(len(fitted), size=BATCH)]
        losses(net, samples, rng).sum().backward()
        for rate, optimiser in optimisers.items():
            optimiser.param_groups[0]["lr"] = rate * min(step / 100, 1 - step / STEPS + 0.005)
            optimiser.step()
            optimiser.zero_grad()
        if step % CHECK_EVERY == 0:
            loss = held_out_losses(net, held_out)
            print(
                f"step {step}: held-out contour and region loss {loss.numpy().round(4)}", flush=True
            )
            if loss.sum() < state["least"]:
                state.update(least=float(loss.sum()), best=copy.deepcopy(net.state_dict()))
            state.update(step=step, parts=[part.state_dict() for part in parts])
            torch.save(state, checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)
    return state["best"]


class Shipped(nn.Module):
    """The network as wavecut calls it: bytes in, and channels last."""

    def __init__(self, net):
        super().__init__()
        self.net = net

    def forward(self, rgb):
        logits, embedding = self.net(rgb.permute(2, 0, 1)[None].float() / 255 - 0.5)
        return (logits[0, 0].sigmoid() * 255).to(torch.uint8), embedding[0].permute(1, 2, 0)


def export(weights):
    net = EdgeNet()
    net.load_state_dict(weights)
    torch.onnx.export(
        Shipped(net).eval(),
        (torch.zeros(64, 96, 3, dtype=torch.uint8),),
        Path(__file__).parents[1] / "src/wavecut/models/edges.onnx",
        input_names=["rgb"],
        output_names=["contours", "embedding"],
        dynamic_axes={"rgb": {0: "height", 1: "width"}},
        opset_version=17,
        dynamo=False,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bsds500", type=Path)
    parser.add_argument("checkpoint", type=Path)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    export(train(arguments.bsds500, arguments.checkpoint))
