"""Whether hiding a heat map's hottest region lowers the answer more than hiding a random one.

    python benchmarks/heat_maps.py RUN...

The region is a ninth of the image, and is blurred away, which is not how the map was made.
"""

import sys
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter, uniform_filter, zoom

import tutelage
from tutelage.export.heat import CELLS, heat_of
from tutelage.export.model_file import ModelFile
from tutelage.pipeline.run_images import find_run_images

rng = np.random.default_rng(0)


def hidden(square, centre, half):
    region = tuple(slice(at - half, at + half) for at in centre)
    copy = square.copy()
    copy[region] = gaussian_filter(square, (half / 2, half / 2, 0))[region]
    return copy


for place in sys.argv[1:]:
    run = tutelage.Run(Path(place))
    model, falls = ModelFile(run.onnx), []
    images, half = find_run_images(run, None, model), model.side // 6
    for square in images.pixels[rng.permutation(images.held_out)[:100]]:
        heat = uniform_filter(zoom(heat_of(model, square), model.side / CELLS, order=1), 2 * half)
        inner = heat[half:-half, half:-half]
        hottest = np.unravel_index(inner.argmax(), inner.shape)
        centres = np.array([hottest, *rng.integers(len(inner), size=(4, 2))]) + half
        tried = np.stack([square, *(hidden(square, centre, half) for centre in centres)])
        chances = model.task.chances(model.outputs(tried).logits)
        own = chances[:, chances[0].argmax()]
        falls.append((own[0] - own[1], own[0] - own[2:].mean()))
    hot, random = 100 * np.array(falls).T
    print(
        f"{place}: confidence falls by {hot.mean():.1f} points without the hottest region, and by "
        f"{random.mean():.1f} without a random one; by more on {np.mean(hot > random):.0%}"
    )
