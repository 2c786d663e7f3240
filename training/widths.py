"""The last part of the edge network, which says how wide an image's objects are.

It is fitted once the rest is fixed, so it can see many more views than a stage has time for.
"""

import numpy as np
import torch
import views
from torch import nn
from torch.nn import functional

#: A photo counts as the greater of these, in pixels, and nothing as less than the smaller.
WIDTHS = 10, 72
SHARES = {
    "photos": 0.17,
    "taught": 0.25,
    "trays": 0.03,
    "generated": 0.17,
    "nuclei": 0.14,
    "aerial": 0.18,
    "neurons": 0.06,
}
VIEWS, SIDE, STEPS, BATCH = 4000, 192, 2500, 48


def width_head(inputs):
    return nn.Sequential(nn.Conv2d(inputs, 48, 1), nn.ReLU(), nn.Conv2d(48, 1, 1))


def _draw(examples, rng):
    """An image and the width of its objects: as usual, far too small, or that in a mosaic."""
    example, kind = examples[rng.integers(len(examples))], rng.random()
    if example.width is None:
        return views.view(example, (SIDE, SIDE), np.exp(rng.uniform(-0.4, 0.4)), rng).image, np.inf
    if kind < 0.45:
        view = views.view(example, (SIDE, SIDE), views.usual_zoom(example, rng), rng)
        return view.image, view.width
    width, tiles = np.exp(rng.uniform(0, np.log(16))), 1 if kind < 0.8 else 2
    parts = [examples[index] for index in rng.integers(len(examples), size=tiles**2)]
    parts = [
        views.view(each, (SIDE // tiles,) * 2, width / each.width, rng).image for each in parts
    ]
    return np.vstack([np.hstack(parts[row::tiles]) for row in range(tiles)]), width


def fit_widths(net, sources, count):
    """Fit `net.widths` to the logarithm of the width, as a mean over each of `count` views."""
    rng, features, wanted = np.random.default_rng(0), [], []
    net.eval()
    for name in filter(sources.__contains__, SHARES):
        examples = [each._replace(truths=each.truths[:1], patches=None) for each in sources[name]]
        for _ in range(int(count * SHARES[name])):
            image, width = _draw(examples, rng)
            with torch.no_grad():
                rgb = torch.tensor(image)[None].permute(0, 3, 1, 2) / 255 - 0.5
                features.append(net(rgb)[-1][0].half())
            wanted.append(np.log(np.clip(width, *WIDTHS)))
    features, wanted = torch.stack(features), torch.tensor(wanted).float()
    optimiser = torch.optim.AdamW(net.widths.parameters(), weight_decay=0.1)
    for step in range(STEPS):
        batch = torch.from_numpy(rng.integers(len(wanted), size=BATCH))
        found = net.widths(features[batch].float()).mean((1, 2, 3))
        functional.smooth_l1_loss(found, wanted[batch], beta=0.3).backward()
        optimiser.param_groups[0]["lr"] = 0.01 * (1 - step / STEPS)
        optimiser.step()
        optimiser.zero_grad()
