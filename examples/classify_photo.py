"""Classify a photo without Tutelage: python classify_photo.py student.onnx photo.jpg

It reads 8-bit images, and grey ones of any depth. The manual has Tutelage's rules for rarer files.
"""

import io
import json
import os
import sys
from contextlib import suppress

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Before the import, or it reports to Microsoft.

import numpy as np
import onnxruntime
from PIL import Image, ImageCms, ImageOps

session = onnxruntime.InferenceSession(sys.argv[1])
metadata = session.get_modelmeta().custom_metadata_map
classes, preprocessing = json.loads(metadata["classes"]), json.loads(metadata["preprocessing"])

photo = Image.open(sys.argv[2])
photo.draft(None, (640, 640))  # Decodes a large JPEG at reduced size, as training did.
photo, profile = ImageOps.exif_transpose(photo), photo.info.get("icc_profile")
if photo.mode.startswith(("I", "F")):
    black, white = preprocessing.get("deep_range") or (0, 1 if photo.mode == "F" else 65536)
    values, levels = np.transpose(preprocessing.get("deep_curve") or [(black, 0), (white, 256)])
    scaled = np.nan_to_num(np.interp(np.asarray(photo), values, levels))
    photo = Image.fromarray(scaled.clip(0, 255).astype(np.uint8))
elif preprocessing.get("deep_range") not in (None, [0, 65536]):
    print("This model learnt from high-depth images, which this is not read as.", file=sys.stderr)
if photo.has_transparency_data:
    photo = Image.alpha_composite(Image.new("RGBA", photo.size, "white"), photo.convert("RGBA"))
if profile and preprocessing.get("applies_profiles"):
    with suppress(ImageCms.PyCMSError):  # A damaged profile is passed over.
        stored = photo if photo.mode in ("L", "CMYK") else photo.convert("RGB")
        srgb = ImageCms.createProfile("sRGB")
        photo = ImageCms.profileToProfile(stored, io.BytesIO(profile), srgb, outputMode="RGB")

photo = photo.convert("RGB").resize((preprocessing["size"],) * 2, Image.BICUBIC)
images = np.asarray(photo, np.float32).transpose(2, 0, 1)[None] / 255
logits = session.run(None, {"images": images})[0][0]
if "thresholds" in metadata:  # A model with several labels an image.
    chances = 1 / (1 + np.exp(-logits))
    for at in np.flatnonzero(chances >= json.loads(metadata["thresholds"])):
        print(classes[at], f"{chances[at]:.4f}")
    sys.exit()
print(classes[logits.argmax()], f"{1 / np.exp(logits - logits.max()).sum():.4f}")
if logits.mean() > json.loads(metadata["unfamiliar_above"]):
    print("The photo is unlike the training images.", file=sys.stderr)
