import shutil
import threading
from functools import partial

import pytest
from samples import COLOURS, write_classes, write_image

import tutelage
from tutelage.commands.review import open_server
from tutelage.teacher.review import Reviewer


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """Five green photos are filed as blue, and one blue photo as red too."""
    folder = write_classes(tmp_path_factory.mktemp("reviewed") / "photos", 60, size=(48, 32))
    for number in range(5):
        write_image(folder / f"blue/stray{number}.png", COLOURS["green"], 900 + number, (48, 32))
    shutil.copy(folder / "blue/0.png", folder / "red/copy.png")
    return folder


@pytest.fixture(scope="session")
def score(quick):
    def call(data, file, **options):
        with pytest.MonkeyPatch.context() as patch:
            # Mistakes that all go one way make the teacher hedge: it gives them 0.08 to 0.15,
            # and the rest under 0.001. The bar lies far from both, so that no processor tips one.
            patch.setattr("tutelage.teacher.fit.Reviewer", partial(Reviewer, suspect_above=0.01))
            tutelage.score(data, file, teacher=quick["teacher"], teacher_size=32, **options)
        return file

    return call


@pytest.fixture(scope="session")
def scored(photos, score, tmp_path_factory):
    return score(photos, tmp_path_factory.mktemp("scored") / "scores.csv")


@pytest.fixture
def scores(scored, tmp_path):
    return shutil.copytree(scored.parent, tmp_path / "scored") / "scores.csv"


@pytest.fixture
def serve():
    servers = []

    def call(place):
        server, address = open_server(place)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        servers.append(server)
        return address

    yield call
    for server in servers:
        server.shutdown()


@pytest.fixture
def visit(browser):
    """Opens a file or an address. An error in the page's script fails the test."""
    errors, contexts = [], []

    def call(place, script="", **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.set_default_timeout(10_000)
        page.on("pageerror", errors.append)
        page.add_init_script(script)
        page.goto(place if isinstance(place, str) else place.with_name("review.html").as_uri())
        return page

    yield call
    for context in contexts:
        context.close()
    assert errors == []
