"""Build the text demo from Banking77's folder: python tools/make_text_demo.py banking_data"""

import csv
import sys
from collections import Counter
from pathlib import Path

from tutelage.data.named import TEXT_DEMO

rows, seen = [("text", "label", "split")], Counter()
for split, most in (("train", 60), ("test", 20)):
    with Path(sys.argv[1], f"{split}.csv").open(newline="", encoding="utf-8") as stream:
        table = list(csv.DictReader(stream))
    intents = sorted({row["category"] for row in table})[1::7]
    for row in table:
        seen[split, row["category"]] += 1
        if row["category"] in intents and seen[split, row["category"]] <= most:
            rows.append((row["text"].strip(), row["category"], split))
with TEXT_DEMO.open("w", newline="", encoding="utf-8") as stream:
    csv.writer(stream, lineterminator="\n").writerows(rows)
