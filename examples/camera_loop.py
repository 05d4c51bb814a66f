"""Classify a camera's frames with OpenCV alone: python camera_loop.py student.onnx [VIDEO]

student.json must lie beside the model. Without a video or a stream's address, it opens camera 0.
"""

import json
import sys
from pathlib import Path

import cv2
import numpy as np

model = Path(sys.argv[1])
facts = json.loads(model.with_name("student.json").read_text())
size, net = facts["preprocessing"]["size"], cv2.dnn.readNet(str(model))
camera = cv2.VideoCapture(sys.argv[2] if sys.argv[2:] else 0)
if not camera.isOpened():
    sys.exit("The camera or the video cannot be opened.")

while (frame := camera.read()[1]) is not None:
    # INTER_AREA smooths as training did. OpenCV's frames are blue, green, red.
    square = cv2.resize(frame, (size, size), interpolation=cv2.INTER_AREA)
    net.setInput(cv2.dnn.blobFromImage(square, 1 / 255, swapRB=True))
    logits = net.forward()[0]
    confidence = 1 / np.exp(logits - logits.max()).sum()
    if "thresholds" in facts:  # A model with several labels an image.
        print(np.array(facts["classes"])[1 / (1 + np.exp(-logits)) >= facts["thresholds"]])
    elif logits.mean() > facts["unfamiliar_above"]:
        print("none of these")
    elif confidence < (facts["recommended_confidence"] or 0):
        print("unsure")
    else:
        print(facts["classes"][logits.argmax()], f"{confidence:.2f}")
