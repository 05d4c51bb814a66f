"""Classify a photo without Tutelage: python classify_photo.py student.onnx photo.jpg"""

import json
import sys

import numpy as np
import onnxruntime
from PIL import Image, ImageOps

session = onnxruntime.InferenceSession(sys.argv[1])
metadata = session.get_modelmeta().custom_metadata_map
classes, size = json.loads(metadata["classes"]), json.loads(metadata["preprocessing"])["size"]

photo = Image.open(sys.argv[2])
photo.draft(None, (640, 640))  # Decodes a large JPEG at reduced size, as training did.
photo = ImageOps.exif_transpose(photo).convert("RGB").resize((size, size), Image.BICUBIC)
images = np.asarray(photo, np.float32).transpose(2, 0, 1)[None] / 255
logits = session.run(None, {"images": images})[0][0]
print(classes[logits.argmax()], f"{1 / np.exp(logits - logits.max()).sum():.4f}")
