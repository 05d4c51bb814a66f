"""Classify texts without Tutelage: python classify_text.py student.onnx "Where is my card?"

It needs only `pip install onnxruntime tokenizers`.
"""

import json
import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Before the import, or it reports to Microsoft.

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

session = onnxruntime.InferenceSession(sys.argv[1])
metadata = session.get_modelmeta().custom_metadata_map
tokenizer, classes = Tokenizer.from_str(metadata["tokenizer"]), json.loads(metadata["classes"])
if hasattr(tokenizer, "compile"):  # From version 1 of tokenizers on.
    tokenizer = tokenizer.compile()

tokens = np.array([it.ids for it in tokenizer.encode_batch(sys.argv[2:])], np.int64)
for logits in session.run(None, {"tokens": tokens})[0]:
    if "thresholds" in metadata:  # A model with several labels a text.
        given = 1 / (1 + np.exp(-logits)) >= json.loads(metadata["thresholds"])
        print(*np.array(classes)[given], sep=", ")
        continue
    confidence = 1 / np.exp(logits - logits.max()).sum()
    is_strange = logits.mean() > json.loads(metadata["unfamiliar_above"])
    doubt = "but it is unlike the training texts" * bool(is_strange)
    print(classes[logits.argmax()], f"{confidence:.4f}", doubt)
