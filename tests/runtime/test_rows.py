import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tutelage._runtime.digests import digest
from tutelage._runtime.rows import RowCache


@pytest.fixture
def open_cache(tmp_path):
    return lambda: RowCache(f"{tmp_path.parent.name}/{tmp_path.name}", (2,), "float32")


def add(cache, numbers):
    cache.add([digest(n) for n in numbers], np.array([[n, -n] for n in numbers]))


def firsts(cache, numbers):
    return cache.read([digest(n) for n in numbers])[:][:, 0].tolist()


def test_rows_are_found_by_key_and_copies_are_missing_once(open_cache):
    add(open_cache(), [3, 1])
    assert open_cache().missing([digest(n) for n in (1, 2, 2, 3, 4)]) == [1, 4]
    assert firsts(open_cache(), [1, 3, 1]) == [1, 3, 1]


@pytest.mark.parametrize("torn", [{"values": 13}, {"values": 16, "index": 7}])
def test_what_a_killed_writer_left_is_ignored(open_cache, torn):
    cache = open_cache()
    add(cache, [1, 2])
    for name, count in torn.items():
        with (cache.folder / name).open("ab") as file:
            file.write(b"\xff" * count)
    add(open_cache(), [3])
    assert firsts(cache, [1, 2, 3]) == [1, 2, 3]


@pytest.mark.parametrize("name", ["values", "index"])
@pytest.mark.parametrize("damage", [lambda data: data[:11], lambda data: bytes(len(data))])
def test_a_damaged_row_is_missing_until_it_is_added_again(open_cache, name, damage):
    add(cache := open_cache(), [1, 2])
    (cache.folder / name).write_bytes(damage((cache.folder / name).read_bytes()))
    missing = [[1, 2][at] for at in open_cache().missing([digest(1), digest(2)])]
    assert 2 in missing
    add(open_cache(), missing)
    assert firsts(open_cache(), [1, 2]) == [1, 2]


def test_concurrent_writers_lose_nothing(open_cache):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: add(open_cache(), [n, n + 1]), range(30)))
    assert firsts(open_cache(), range(31)) == list(range(31))


def test_rows_travel_to_another_process_as_a_reference(tmp_path):
    cache = RowCache(tmp_path.name, (10_000,), "uint8")
    cache.add([digest(0)], np.ones((1, 10_000)))
    rows = cache.read([digest(0)])
    assert rows[0].sum() == 10_000
    assert len(pickle.dumps(rows)) < 1000
