"""Runs model files in other makers' runtimes, each by its plainest call.

Two versions of OpenCV cannot share a process or an environment, so each runtime is installed into
a folder of its own, and this file is run there as a script.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import filelock
import numpy as np

# Nothing may report home: OpenVINO lacks its telemetry package, and later MediaPipes send metrics.
PACKAGES = {
    "opencv4": ["opencv-python-headless<5"],
    "opencv5": ["opencv-python-headless>=5,<6"],
    "openvino": ["openvino"],
    "mediapipe": ["mediapipe==0.10.32", "opencv-python-headless<5"],
}
HOME = Path(sys.prefix, "runtimes")


def environment(runtime):
    folder = HOME / runtime
    HOME.mkdir(exist_ok=True)
    with filelock.FileLock(folder.with_suffix(".lock")):
        if not (folder / "installed").exists():
            install = ["install", "--quiet", "--no-deps", "--upgrade", "--target", folder]
            subprocess.run([sys.executable, "-m", "pip", *install, *PACKAGES[runtime]], check=True)
            (folder / "installed").touch()
    return os.environ | {"PYTHONPATH": str(folder)}


def answers_in(runtime, files, pixels):
    """For each file, its (class, scores) for each of the square RGB images."""
    with tempfile.TemporaryDirectory() as folder:
        np.save(images := Path(folder, "images.npy"), pixels)
        command = [sys.executable, __file__, runtime, images, *files]
        subprocess.run(command, env=environment(runtime), check=True)
        return json.loads(images.with_suffix(".json").read_text())


def opencv(file, images):
    import cv2

    net, model = cv2.dnn.readNet(file), cv2.dnn.ClassificationModel(file)
    model.setInputParams(1 / 255, images.shape[1:3])
    net.setInput(cv2.dnn.blobFromImages(images[:2], 1 / 255))
    assert net.forward().shape[:-1] == (len(images[:2]),)
    for image in images:
        net.setInput(cv2.dnn.blobFromImage(image, 1 / 255))
        yield model.classify(image)[0], net.forward()[0].tolist()


def openvino(file, images):
    import openvino

    # Where the processor has bfloat16, OpenVINO would compute in that. With VNNI, it would also
    # round the inputs of 8-bit weights.
    exact = {"INFERENCE_PRECISION_HINT": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0"}
    model = openvino.compile_model(file, "CPU", exact)
    for image in images:
        logits = model(image.transpose(2, 0, 1)[None] / np.float32(255))[model.output()][0]
        yield int(logits.argmax()), logits.tolist()


def mediapipe(file, images):
    """Its class is a name, and its scores are probabilities."""
    import mediapipe

    with mediapipe.tasks.vision.ImageClassifier.create_from_model_path(file) as model:
        for image in images:
            result = model.classify(mediapipe.Image(mediapipe.ImageFormat.SRGB, image))
            found = result.classifications[0].categories
            scores = [it.score for it in sorted(found, key=lambda it: it.index)]
            yield found[0].category_name, scores


if __name__ == "__main__":
    runtime, stored, *files = sys.argv[1:]
    run = globals()[runtime.rstrip("45")]
    found = [list(run(file, np.load(stored))) for file in files]
    Path(stored).with_suffix(".json").write_text(json.dumps(found))
