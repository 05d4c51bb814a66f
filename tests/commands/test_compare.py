import json
import re

import pytest

import tutelage
from tutelage import UserError
from tutelage.pipeline import forecast
from tutelage.pipeline import trials as runner
from tutelage.pipeline.arms import plan_experiment


def test_the_recipe_is_the_papers_experiment_and_options_override_it():
    experiment = plan_experiment({"epochs": 2}, recipe="karakose2020")
    assert set(experiment.arms) == {"shuffled", "ascending", "descending", "cba", "cbd", "balanced"}
    assert (experiment.reference, experiment.seeds) == ("shuffled", list(range(10)))
    cba = experiment.arms["cba"]
    assert (cba.teacher, cba.student, cba.batch_size) == ("legacy_xception", "vanilla", 100)
    assert cba.epochs == 2


def test_a_shared_pacing_leaves_the_unpaced_controls_alone():
    arms = plan_experiment({"pacing": "root"}, arms="shuffled,easy-to-hard").arms
    assert [arm.pacing for arm in arms.values()] == [None, "root"]


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ('arms = ["cab"]', "unknown arm 'cab'"),
        ("[arms.a]\nalfa = 1", "arm a: unknown setting 'alfa'"),
        ("[arms.a]\nseed = 1", "all arms must share"),
        ('[arms.a]\ncorrections = "c.json"', "sets corrections, which all arms must share"),
        ('[arms.a]\ntext_teacher = "x"', "all arms must share"),
        ('[arms."../a"]', "a name may hold"),
        ("seeds = 0", "at least 1"),
    ],
)
def test_mistakes_in_arms_are_named(tmp_path, toml, message):
    (tmp_path / "arms.toml").write_text(toml)
    with pytest.raises(UserError, match=message):
        plan_experiment({}, tmp_path / "arms.toml")


def test_arms_are_paired_and_only_new_work_is_done(colours, quick, passes, tmp_path, monkeypatch):
    trained, train = [], runner.train_student
    monkeypatch.setattr(runner, "train_student", lambda *a: trained.append(a[1]) or train(*a))
    config, out = tmp_path / "arms.toml", tmp_path / "out"
    config.write_text('[arms.twin]\ncurriculum = "shuffled"')
    options = quick | {"config": config, "workers": 1, "epochs": 2}

    first = tutelage.compare(colours, out, arms="shuffled,twin", seeds=1, **options)
    assert first["arms"]["twin"]["difference"]["verdict"] == "no verdict"
    second = tutelage.compare(colours, out, arms="shuffled,twin,baseline", seeds=2, **options)
    assert len(trained) == len(set(trained)) == 6
    assert sum(passes) == 114
    assert second["seconds"]["teacher"] >= first["seconds"]["teacher"]

    losses = {name: arm["curves"]["loss"] for name, arm in second["arms"].items()}
    assert losses["twin"] == losses["shuffled"] != losses["baseline"]
    assert losses["twin"][0] != losses["twin"][1]
    assert {arm["steps"] for arm in second["arms"].values()} == {12}
    with pytest.raises(UserError, match="epochs = 2, not 3"):
        tutelage.compare(colours, out, arms="shuffled", **options | {"epochs": 3})


@pytest.mark.parametrize("student", ["tiny", "mobile"])
def test_the_baseline_lacks_only_the_teacher_and_the_verdict_names_what_differs(
    colours, quick, cli, tmp_path, student
):
    options = quick | {"student": student, "epochs": 1, "arms": "baseline,auto", "workers": 1}
    output = cli("compare", colours, out=tmp_path, seeds=2, **options)[1]
    differences = output.partition("They differ in")[2]
    # A random teacher is no better than a pretrained student, so its features get no weight.
    weights = ["feature_weight"] * (student == "tiny")
    assert re.findall(r"(\w+) \(", differences) == ["temperature", "loss", "alpha", *weights]
    assert "loss (kd, not labels)" in differences
    baseline = json.loads((tmp_path / "compare.json").read_text())["arms"]["baseline"]
    assert baseline["settings"]["lift_rare"] and not baseline["uses_teacher"]
    assert baseline["settings"]["smoothing"] == (0.1 if student == "mobile" else 0)


@pytest.mark.parametrize("glance", [0, 24])
def test_a_cached_teacher_is_charged_for_its_pass(colours, quick, tmp_path, monkeypatch, glance):
    tutelage.score(colours, tmp_path / "scores.csv", glance_size=glance, **quick)
    monkeypatch.setattr(forecast, "_timed", lambda run, count, *_: 10.0 * count)
    options = quick | {"arms": "auto", "seeds": 1, "workers": 1, "epochs": 1, "glance_size": glance}
    found = tutelage.compare(colours, tmp_path / "out", **options)
    assert found["seconds"]["teacher"] == pytest.approx(
        10 * (114 + found["teacher"].get("close_looks", 0))
    )


def test_the_recipe_runs_in_parallel_from_the_command_line(colours, quick, cli, tmp_path):
    options = {"teacher": quick["teacher"], "teacher_size": 32, "teacher_epochs": 1, "epochs": 2}
    status, output, _ = cli(
        "compare", colours, out=tmp_path, recipe="karakose2020", seeds=2, workers=2, **options
    )
    arms = json.loads((tmp_path / "compare.json").read_text())["arms"]
    assert status == 0
    assert [len(arm["accuracy"]) for arm in arms.values()] == [2] * 6
    assert [name for name in arms if not arms[name]["uses_teacher"]] == ["shuffled", "balanced"]
    assert "cba is not distinguishable from shuffled" in output
    assert (tmp_path / "report.html").read_text().count('class="plot"') == 4
