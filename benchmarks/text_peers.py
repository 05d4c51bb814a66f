"""Trains one peer as its own docs advise, or opens a run, and measures it on every test text.

    python benchmarks/text_peers.py tf-idf|fasttext|model2vec|setfit|RUN LABEL_FILE SEED

Each peer needs its own package. They learn from the labelled rows, and take Tutelage's teacher
where they need an encoder.
"""

import csv
import json
import pickle
import re
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
name, file, seed = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
with file.open(newline="", encoding="utf-8") as stream:
    rows = [row for row in csv.DictReader(stream) if row["label"]]
rows = np.random.default_rng(seed).permutation(rows).tolist()
texts, labels, tests, truth = (
    [row[key] for row in rows if (row["split"] == "test") == is_test]
    for is_test in (False, True)
    for key in ("text", "label")
)
folder = Path((scratch := tempfile.TemporaryDirectory()).name)


def tf_idf():
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import make_pipeline, make_union
    from sklearn.svm import LinearSVC

    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True, min_df=2)
    search = GridSearchCV(LinearSVC(), {"C": [0.03, 0.15, 0.7]}, cv=3)
    model = make_pipeline(make_union(words, letters), search).fit(texts, labels)
    return model.predict, len(pickle.dumps(model))


def fasttext():
    """With the settings that its tutorial ends on. Its own search needs far longer."""
    import fasttext

    def tidy(text):
        return " ".join(re.sub(r"([.!?,'/()])", r" \1 ", text.lower()).split())

    lines = [f"__label__{label} {tidy(text)}\n" for text, label in zip(texts, labels, strict=True)]
    (train := folder / "train").write_text("".join(lines))
    settings = {"lr": 0.5, "epoch": 25, "wordNgrams": 2, "bucket": 200_000, "dim": 50}
    model = fasttext.train_supervised(str(train), thread=1, seed=seed, verbose=0, **settings)
    model.save_model(str(saved := folder / "model"))

    def predict(some):
        return [own[0].removeprefix("__label__") for own in model.predict([*map(tidy, some)])[0]]

    return predict, saved.stat().st_size


def model2vec():
    from model2vec.distill import distill
    from model2vec.train import StaticModelForClassification

    model = StaticModelForClassification.from_static_model(model=distill(ENCODER, device="cpu"))
    pipeline = model.fit(texts, labels, device="cpu").to_pipeline()
    pipeline.save_pretrained(str(folder))
    size = sum(it.stat().st_size for it in folder.iterdir())
    return lambda some: pipeline.predict(some, use_multiprocessing=False), size


def setfit():
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    model = SetFitModel.from_pretrained(ENCODER)
    settings = TrainingArguments(str(folder), num_iterations=20, seed=seed, report_to="none")
    data = Dataset.from_dict({"text": texts, "label": labels})
    Trainer(model, settings, train_dataset=data).train()
    return model.predict, 4 * sum(it.numel() for it in model.model_body.parameters())


def run():
    import tutelage

    model = tutelage.Classifier(name, threads=1)
    size = tutelage.Run(Path(name)).onnx.stat().st_size
    return lambda some: [it.best_guess for it in model.predict(some)], size


peers = {"tf-idf": tf_idf, "fasttext": fasttext, "model2vec": model2vec, "setfit": setfit}
predict, size = peers.get(name, run)()
trained = time.process_time()
predict(tests[:64])
began = time.process_time()
answers = predict(tests)
speed, accuracy = len(tests) / (time.process_time() - began), np.mean(np.array(answers) == truth)
print(
    json.dumps({"accuracy": accuracy, "seconds": trained, "bytes": size, "texts_per_second": speed})
)
