"""The rival: a tuned plain fine-tune with timm alone, which fills the time that it is given.

    python benchmarks/plain_finetune.py MANIFEST SECONDS SEED

A head solved on the frozen network, then AdamW with label smoothing on crops of 160 px, with the
first 30% of the blocks frozen. It is tested at 224 px, and prints its accuracy and mean recall.
Small images get Tutelage's network for them, at 128 px throughout and with a gentler crop.
If the labels list tags, it trains by binary cross-entropy, and prints macro F1 at a threshold
of 0.5 and mean average precision.
"""

import csv
import math
import sys
import time

import numpy as np
import timm
import torch
import torch.nn.functional as F
from PIL import Image

from tutelage.tasks.tag_figures import average_precisions, f1_scores, mean_of_tags

MODEL, SIDE, TRAIN_SIDE, BATCH_SIZE = "mobilenetv4_conv_small.e2400_r224_in1k", 224, 160, 32
STORED, LEAST_CROP = SIDE, 0.65


def load(rows):
    def read(path):
        with Image.open(path) as image:
            return np.asarray(image.convert("RGB").resize((STORED, STORED), Image.BICUBIC))

    pixels = torch.from_numpy(np.stack([read(row["path"]) for row in rows])).permute(0, 3, 1, 2)
    if has_tags:
        return pixels, torch.tensor(
            [[float(it in row["label"].split("|")) for it in classes] for row in rows]
        )
    return pixels, torch.tensor([classes.index(row["label"]) for row in rows])


def normalised(pixels):
    images = (pixels / 255 - mean) / std
    return images.contiguous(memory_format=torch.channels_last)


def cropped(image):
    height, width = rng.integers(round(LEAST_CROP * STORED), STORED + 1, 2)
    top, left = rng.integers(STORED - height + 1), rng.integers(STORED - width + 1)
    window = image[None, :, top : top + height, left : left + width]
    window = F.interpolate(window, TRAIN_SIDE, mode="bilinear", antialias=True)
    return window.flip(3) if rng.random() < 0.5 else window


manifest, budget, seed = sys.argv[1], float(sys.argv[2]), int(sys.argv[3])
torch.set_flush_denormal(True)
torch.manual_seed(seed)
rng = np.random.default_rng(seed)
with open(manifest) as file:  # noqa: PTH123
    rows = list(csv.DictReader(file))
if (side := max(Image.open(rows[0]["path"]).size)) <= 64:
    MODEL, SIDE, TRAIN_SIDE = "mobilenetv3_small_100.lamb_in1k", 128, 128
    STORED, LEAST_CROP = side, 0.9
classes = sorted({name for row in rows for name in row["label"].split("|")} - {""})
has_tags = any("|" in row["label"] for row in rows)
(pixels, labels), (tests, truth) = (
    load([row for row in rows if row["split"] == split]) for split in ("train", "test")
)
model = timm.create_model(MODEL, pretrained=True, num_classes=len(classes)).eval()
model.to(memory_format=torch.channels_last)
mean, std = (torch.tensor(model.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
head = model.get_classifier()

with torch.no_grad():
    some, began = torch.randperm(len(labels))[:2048], time.process_time()
    batches = (
        F.interpolate(pixels[ids], TRAIN_SIDE, mode="bilinear", antialias=True)
        for ids in some.split(32)
    )
    features = torch.cat(
        [model.forward_head(model.forward_features(normalised(x)), True) for x in batches]
    )
    testing_seconds = (
        (time.process_time() - began) * len(truth) / len(some) * (SIDE / TRAIN_SIDE) ** 2
    )
    centred = features - features.mean(0)
    marks = labels[some] if has_tags else F.one_hot(labels[some], len(classes)).float()
    targets = 1.5 * math.log(9 * len(classes)) * marks
    targets += (marks.mean(0).logit() - targets.mean(0)) if has_tags else 0
    gram = centred.T @ centred
    gram.diagonal().add_(40 * gram.diag().mean())
    head.weight.copy_(torch.linalg.solve(gram, centred.T @ targets).T)
    head.bias.copy_(targets.mean(0) - head.weight @ features.mean(0))

blocks = timm.models.group_parameters(model, model.group_matcher(coarse=False))
for number in sorted(blocks)[: round(0.3 * len(blocks))]:
    for name in blocks[number]:
        model.get_parameter(name).requires_grad_(False)
model.train()
for layer in model.modules():
    if isinstance(layer, torch.nn.BatchNorm2d) and not layer.weight.requires_grad:
        layer.eval()
body = [weight for weight in model.parameters() if weight not in set(head.parameters())]
optimizer = torch.optim.AdamW([{"params": body}, {"params": head.parameters()}], fused=True)

began, end, order = time.process_time(), budget - testing_seconds, []
while (done := (time.process_time() - began) / (end - began)) < 1:
    order = order or [ids for ids in torch.randperm(len(labels)).split(BATCH_SIZE) if len(ids) > 1]
    ids = order.pop()
    for group, peak in zip(optimizer.param_groups, (5e-4, 1e-3), strict=True):
        group["lr"] = peak * min(done / 0.03, 1, (1 - done) / 0.85)
    images = normalised(torch.cat([cropped(pixels[at]) for at in ids]))
    if has_tags:
        F.binary_cross_entropy_with_logits(model(images), labels[ids]).backward()
    else:
        F.cross_entropy(model(images), labels[ids], label_smoothing=0.1).backward()
    optimizer.step()
    optimizer.zero_grad()

with torch.no_grad():
    batches = (F.interpolate(x, SIDE, mode="bilinear") for x in tests.split(32))
    logits = torch.cat([model.eval()(normalised(x)) for x in batches])
if has_tags:
    scores, tags = logits.numpy(), truth.numpy()
    print(mean_of_tags(f1_scores(scores > 0, tags)), mean_of_tags(average_precisions(scores, tags)))
else:
    right = logits.argmax(1) == truth
    print(right.float().mean().item(), (truth.bincount(right) / truth.bincount()).nanmean().item())
