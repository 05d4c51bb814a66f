"""Classify a photo with LiteRT: python classify_with_litert.py student.int8.tflite photo.jpg

It needs only `pip install ai-edge-litert pillow`, and takes the float file too.
classify_photo.py shows how to treat transparency and colour profiles.
"""

import json
import sys
import zipfile

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from PIL import Image, ImageOps

facts = json.loads(zipfile.ZipFile(sys.argv[1]).read("student.json"))
run = Interpreter(sys.argv[1]).get_signature_runner()

photo = ImageOps.exif_transpose(Image.open(sys.argv[2])).convert("RGB")
images = np.asarray(photo.resize((facts["preprocessing"]["size"],) * 2, Image.BICUBIC))[None]
if run.get_input_details()["images"]["dtype"] == np.float32:
    images = images / np.float32(255)

step, zero = run.get_output_details()["logits"]["quantization"]
logits = (run(images=images)["logits"][0].astype(float) - zero) * (step or 1)
if "thresholds" in facts:  # A model with several labels an image.
    print(*np.array(facts["classes"])[1 / (1 + np.exp(-logits)) >= facts["thresholds"]], sep=", ")
    sys.exit()
confidence = 1 / np.exp(logits - logits.max()).sum()
doubt = "but it is unlike the training images" * bool(logits.mean() > facts["unfamiliar_above"])
print(facts["classes"][logits.argmax()], f"{confidence:.4f}", doubt)
