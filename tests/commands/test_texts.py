"""Texts, through every command."""

import json
import shutil
import subprocess
import sys
import threading
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch
from browser_example import PAGE, open_page
from playwright.sync_api import expect
from samples import read_rows, write_rows
from tokenizers import Tokenizer
from tokenizers.models import WordLevel

import tutelage
from tutelage.commands.review import open_server
from tutelage.data.entry import Entry
from tutelage.data.named import TEXT_DEMO
from tutelage.data.sources import read_source
from tutelage.models.sentence_encoder import load_encoder
from tutelage.models.text_students import create_text_student
from tutelage.pipeline.texts import encoder_for, text_student
from tutelage.recipe.efforts import ANY_LANGUAGE, SMALL_ENCODER
from tutelage.text.vectors import COMMON_TOKENS, kept_tokens

pytestmark = pytest.mark.xdist_group("texts")
HOSTILE = '=1+1 <img src=x onerror="window.broken=1"> what is the exchange rate'


@pytest.fixture(scope="module")
def tickets(tmp_path_factory):
    """Four intents of the demo, with six wrong labels."""
    rows = read_rows(TEXT_DEMO)
    intents = sorted({row["label"] for row in rows})[:4]
    rows = [row for row in rows if row["label"] in intents]
    for at, row in enumerate(rows[5:240:40]):
        row["label"] = [it for it in intents if it != row["label"]][at % 3]
    rows.append({"text": HOSTILE, "label": intents[0], "split": "train"})
    return write_rows(tmp_path_factory.mktemp("tickets") / "tickets.csv", rows)


@pytest.fixture(scope="module")
def router(tickets):
    return tutelage.distill(tickets, tickets.with_name("run"), epochs=12)


@pytest.fixture(scope="module")
def transformer(tickets):
    options = {"student": "transformer", "epochs": 3, "max_size": "26MB"}
    return tutelage.distill(tickets, tickets.with_name("transformer"), **options)


@pytest.fixture(scope="module", params=["router", "transformer"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def tests(tickets):
    return {row["text"]: row["label"] for row in read_rows(tickets) if row["split"] == "test"}


def test_a_table_in_and_a_small_model_out(router, tickets, cli):
    assert router.summary["student"]["accuracy"] > 0.9 and router.onnx.stat().st_size < 5e6
    assert router.summary["counts"]["suspects"] >= 5
    before = router.onnx.read_bytes()
    router.onnx.unlink()
    _, output, errors = cli("distill", tickets, out=router.path, epochs=12)
    assert router.onnx.read_bytes() == before and "image" not in (output + errors).lower()
    assert json.loads(router.model_facts.read_text())["base_weights"]["licence"] == "apache-2.0"


def test_the_file_runs_alone_and_neighbours_change_no_answer(either, tests):
    texts = [*list(tests)[::9], "", "word " * 5000]
    together = tutelage.Classifier(either).predict(texts)
    example = Path(__file__).parents[2] / "examples/classify_text.py"
    lines = subprocess.check_output([sys.executable, example, either.onnx, *texts], text=True)
    assert [line.split()[0] for line in lines.splitlines()] == [it.best_guess for it in together]
    for text, answer in zip(texts, together, strict=True):
        [alone] = tutelage.Classifier(either).predict(text)
        assert alone.probabilities == pytest.approx(answer.probabilities, abs=1e-4)


def test_a_browser_gives_the_same_answers(either, tests, browser, tmp_path):
    page = open_page(
        browser, either, tmp_path, example=PAGE.with_name("classify_text_in_browser.html")
    )
    texts = [*list(tests)[::20], "Café CARD… 我的卡 😂", "age " * 250 + "atm " * 300]
    for text, answer in zip(texts, tutelage.Classifier(either).predict(texts), strict=True):
        page.fill("textarea", text)
        expect(page.locator("[role=status]")).to_contain_text(
            f"{answer.best_guess}, ", timeout=120_000
        )
        page.wait_for_function(
            r"it => Math.abs(document.querySelector('p').innerText.match(/\d\.\d+/) - it) < 1e-3",
            arg=answer.confidence,
        )


def test_texts_on_another_subject_are_refused(either, tests):
    model = tutelage.Classifier(either, min_confidence=0)
    strange = ["The volcano erupted at dawn", "Whisk the eggs with sugar", "He scored two goals"]
    assert np.mean([bool(it.label) for it in model.predict(tests)]) > 0.85
    assert [it.reason for it in model.predict(strange)] == ["unfamiliar"] * 3


def test_predict_takes_tables_lines_and_texts(router, tickets, tests, cli, tmp_path):
    text, label = next(iter(tests.items()))
    (tmp_path / "new.txt").write_text(f"{text}\n\n{text}\n")
    rows = list(tutelage.predict(router, [tmp_path / "new.txt", text]))
    assert [(Path(it.path).name, it.label) for it in rows] == [
        (name, label) for name in ("new.txt#1", "new.txt#3", "#1")
    ]
    assert len(cli("predict", router.path, tickets)[1].splitlines()) == len(read_rows(tickets)) + 1
    assert "no file" in cli("predict", router.path, "missing.csv")[2]
    with pytest.raises(tutelage.UserError, match="takes texts"):
        tutelage.Classifier(router).predict([3])


def test_evaluate_knows_what_was_trained_on(router, tickets, tests, run, colours, cli, tmp_path):
    rows = [{"text": text, "label": label} for text, label in tests.items()]
    trained = next(row for row in read_rows(router.scores) if row["split"] == "train")
    rows.append({"text": trained["text"].upper() + "!", "label": trained["label"]})
    found = tutelage.evaluate(router, write_rows(tmp_path / "new.csv", rows))
    assert found["accuracy"] > 0.9 and found["trained_on"][-1].endswith(f"#{len(rows) + 1}")
    for model, data in ((router, colours), (run, tickets)):
        assert "kind of data" in cli("evaluate", model.path, data)[2]


def test_the_next_version_takes_edits_unlabelled_texts_and_others(router, tests, tmp_path):
    old = tutelage.Run(shutil.copytree(router.path, tmp_path / "run"))
    rows = read_rows(old.scores)
    assert rows[-1]["text"] == f"'{HOSTILE}"
    for row in rows:
        row["label"] = row["suggested_label"]
    write_rows(old.scores, rows)
    others = [row["text"] for row in read_rows(TEXT_DEMO) if row["label"] not in tests.values()]
    (tmp_path / "others.txt").write_text("\n".join(others[::10]))
    (tmp_path / "more.txt").write_text("\n".join(f"hello, {text}" for text in list(tests)[:9]))
    files = {"unlabeled": tmp_path / "more.txt", "others": tmp_path / "others.txt"}
    new = tutelage.distill(from_run=old.path, max_size="2MB", **files)
    assert (new.summary["counts"]["suspects"], new.summary["counts"]["unlabeled"]) == (0, 9)
    assert new.onnx.stat().st_size <= 2e6 and new.summary["against"]["verdict"] != "worse"
    assert new.summary["declining"]["others_refused"] > 0.5


def test_new_rows_at_the_top_of_a_table_are_new(tickets, tmp_path):
    rows = [row | {"kind": at % 2} for at, row in enumerate(read_rows(tickets))]
    rows = [{"team": row.pop("label")} | row for row in rows]
    old = tutelage.distill(
        file := write_rows(tmp_path / "a.csv", rows),
        tmp_path / "run",
        label_column="team",
        epochs=2,
    )
    assert tutelage.evaluate(old, file)["count"] > 300
    teams = {row["team"] for row in rows}
    more = [
        {"team": "new", "text": it["text"], "split": "train", "kind": 0}
        for it in [row for row in read_rows(TEXT_DEMO) if row["label"] not in teams][:40]
    ]
    new = tutelage.distill(write_rows(file, more + rows), from_run=old.path)
    assert sum(it["split"] == "val" for it in read_rows(new.scores)[:40]) >= 3
    assert new.summary["against"]["added_classes"] == ["new"]


def test_a_scores_file_is_data_too(router, tmp_path):
    tutelage.score(router.scores, again := tmp_path / "again.csv")
    before, after = (
        [(it["path"], it["text"]) for it in read_rows(file)] for file in (router.scores, again)
    )
    assert before == after


def test_word_order_is_learnt_with_no_teacher(tmp_path):
    things = ["food", "film", "room", "staff", "book", "trip", "music", "phone", "soup", "view"]
    rows = [
        {"text": f"the {thing} was not {a}, it was {b}", "label": "glad" if b == good else "sad"}
        for thing, (good, bad) in product(
            things, [("good", "bad"), ("great", "awful"), ("nice", "poor")]
        )
        for a, b in ((good, bad), (bad, good))
    ]
    run = tutelage.distill(
        write_rows(tmp_path / "a.csv", rows),
        tmp_path / "run",
        teacher="none",
        epochs=60,
        batch_size=16,
    )
    texts = ["the hotel was not bad, it was good", "the hotel was not good, it was bad"]
    assert [it.label for it in tutelage.predict(run, texts)] == ["glad", "sad"]


def test_high_effort_takes_a_transformer_if_it_fits(tickets):
    entries = read_source(tickets)

    def kind(**options):
        return text_student(tutelage.Settings(**options), entries, 4).name.split(":")[0]

    high = {"effort": "high", "teacher": SMALL_ENCODER}
    assert kind(**high) == kind(**high, max_size="30MB") == "transformer"
    assert kind() == kind(**high, max_size="20MB") == kind(**high, student="static") == "static-112"
    with pytest.raises(tutelage.UserError, match="too small"):
        kind(student="transformer", max_size="20MB")


def test_a_transformer_starts_as_its_encoder_whatever_the_padding():
    texts = np.array(["", "Where is my card?", "I was charged twice " * 9], object)
    student = create_text_student(f"transformer:{SMALL_ENCODER}", 2, texts).eval()
    ours = student.body(student.inputs(texts, cpu := torch.device("cpu")))
    theirs = load_encoder(SMALL_ENCODER).outputs(texts, cpu)["features"]
    assert torch.cosine_similarity(ours, theirs).min() > 0.995
    assert student.body(torch.zeros(2, 3, dtype=torch.long)).isfinite().all()
    with torch.autocast("cpu", torch.bfloat16):
        rough = student.body(student.inputs(texts, cpu))
    rough[:, 0].sum().backward()
    assert torch.cosine_similarity(rough, theirs).min() > 0.99 and student.body.places.grad.any()


def test_names_alone_label_texts(tickets, tests, tmp_path):
    rows = [row | {"label": row["label"] * (row["split"] == "test")} for row in read_rows(tickets)]
    file = write_rows(tmp_path / "a.csv", rows)
    run = tutelage.distill(file, tmp_path / "run", classes=sorted({*tests.values()}), epochs=12)
    assert run.summary["student"]["accuracy"] > 0.75


def test_several_labels_a_text_and_a_comparison(tickets, tmp_path):
    rows, rng = read_rows(tickets), np.random.default_rng(0)
    pairs = [rng.choice(rows, 2) for _ in range(150)]
    mixed = [
        {
            "text": f"{a['text']} {b['text']}",
            "label": f"{a['label']}|{b['label']}",
            "split": "train",
        }
        for a, b in pairs
    ]
    file = write_rows(tmp_path / "a.csv", rows + mixed)
    assert tutelage.distill(file, tmp_path / "run", epochs=12).summary["student"]["macro_f1"] > 0.8
    found = tutelage.compare(
        tickets, tmp_path / "c", arms="baseline,auto", seeds=1, epochs=5, workers=1
    )
    assert min(arm["mean"] for arm in found["arms"].values()) > 0.7


@pytest.mark.parametrize(
    ("text", "encoder"),
    [
        ("omg @user sooo happy, can't wait for the weekend #blessed 😂", SMALL_ENCODER),
        ("Meine Karte ist leider immer noch nicht angekommen", ANY_LANGUAGE),
        ("makanannya enak sekali dan harganya murah", ANY_LANGUAGE),
        ("Моя карта до сих пор не пришла", ANY_LANGUAGE),
        ("我的卡还没有到", ANY_LANGUAGE),
    ],
)
def test_the_teacher_suits_the_language(text, encoder):
    assert encoder_for(tutelage.Settings(), [Entry("", "", text=text)]) == encoder


def test_words_that_training_never_showed_keep_their_vectors_if_the_script_is_in_use():
    words = [
        "[UNK]",
        *map(str, range(COMMON_TOKENS)),
        "reloj",
        "großartig",
        "ужасный",
        "товар",
        "😂",
    ]
    tokenizer = Tokenizer(WordLevel({word: at for at, word in enumerate(words)}))

    def lost_after(word):
        is_kept = kept_tokens(tokenizer, len(words), np.array([words.index(word)]))
        return np.array(words)[~is_kept.numpy()].tolist()

    assert lost_after("reloj") == ["ужасный", "товар"]
    assert lost_after("товар") == ["reloj", "großartig"]


def test_options_for_the_other_kind_are_refused(tickets, router, colours, cli, tmp_path):
    assert "is for texts" in cli("distill", colours, out=tmp_path, student="transformer")[2]
    assert "--image-size does not" in cli("distill", tickets, out=tmp_path, image_size=64)[2]
    assert "static or transformer" in cli("distill", tickets, out=tmp_path, student="tiny")[2]
    assert "8-bit weights already" in cli("export", router.path, "--int8")[2]


def test_the_pages_show_texts_as_text(router, browser, tmp_path):
    page, errors = browser.new_page(), []
    page.on("pageerror", errors.append)
    page.goto(router.report.as_uri())
    assert "image" not in page.inner_text("main").lower() and page.locator("blockquote").count()
    server, address = open_server(shutil.copytree(router.path, tmp_path / "run"))
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    for place in (router.review.as_uri(), address):
        page.goto(place)
        assert page.inner_text("#enlarge") and "image" not in page.inner_text("main").lower()
    page.click("text=All texts")
    page.fill("#search", "onerror")
    expect(page.locator("#tiles blockquote")).to_have_text(HOSTILE)
    page.click("text=Try a text")
    page.fill("#typed", "I would like to know the age limit")
    expect(page.locator("#trial mark").first).to_be_visible()
    server.shutdown()
    assert (errors, page.evaluate("window.broken ?? 0")) == ([], 0)
