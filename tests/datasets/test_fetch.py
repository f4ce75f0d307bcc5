"""Every call here is given the address of a loopback server that the test starts."""

import threading
from contextlib import suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from sksmg.datasets import _fetch, fetch_tu, load_tu
from tests.datasets.tu_samples import contents, write_zip


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        with suppress(ConnectionError):
            self.answer(self.path.removeprefix("/").removesuffix(".zip"), self.server.archive)

    def answer(self, name, body):
        if name == "absent":
            return self.send_error(404)
        if name == "silent":
            return self.server.stopping.wait()
        if name == "page":
            body = b"<html>Please log in</html>"
        self.send_response(200)
        if name != "unsized":
            self.send_header("Content-Length", str(2**42 if name == "huge" else len(body)))
        self.end_headers()
        if name == "trickle":
            while not self.server.stopping.wait(0.02):
                self.wfile.write(b"P")
        else:
            self.wfile.write(body[:100] if name == "cut" else body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.archive = write_zip(tmp_path / "served.zip").read_bytes()
        server.requests, server.stopping = [], threading.Event()
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.stopping.set()
        server.shutdown()
        thread.join()


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def fetch(server, cache):
    return partial(fetch_tu, data_home=cache, base_url=f"http://127.0.0.1:{server.server_port}/")


def test_downloads_once(fetch, server, cache, tmp_path):
    expected = contents(load_tu(tmp_path / "served.zip"))
    with pytest.raises(OSError, match="download_if_missing"):
        fetch("TINY", download_if_missing=False)
    assert contents(fetch("TINY")) == expected
    assert contents(fetch("TINY")) == expected
    assert contents(fetch("TINY", download_if_missing=False)) == expected
    assert server.requests == ["/TINY.zip"]
    assert list(cache.iterdir()) == [cache / "TINY.zip"]


def test_the_environment_names_the_cache(fetch, tmp_path, monkeypatch):
    monkeypatch.setenv("SKSMG_DATA_HOME", str(tmp_path / "a" / "b"))
    fetch("TINY", data_home=None)
    assert (tmp_path / "a" / "b" / "TINY.zip").is_file()


@pytest.mark.parametrize(
    ("name", "error", "message"),
    [
        ("absent", OSError, "404.*Check the name"),
        ("cut", OSError, "closed after 100 of"),
        ("silent", TimeoutError, "timed out"),
        ("trickle", TimeoutError, "stalled|timed out"),
        ("page", ValueError, "(?s)zip archive.*was not cached"),
        ("huge", ValueError, "SKSMG_MAX_UNPACKED_BYTES"),
    ],
)
def test_a_failed_download_leaves_nothing(fetch, cache, name, error, message):
    with pytest.raises(error, match=message):
        fetch(name, timeout=0.2 if error is TimeoutError else 60)
    assert not list(cache.iterdir())


def test_a_download_of_unknown_size_is_limited(fetch, cache, monkeypatch):
    monkeypatch.setenv("SKSMG_MAX_UNPACKED_BYTES", "500")
    with pytest.raises(ValueError, match=r"unsized\.zip has at least"):
        fetch("unsized")
    assert not list(cache.iterdir())


def test_an_interrupt_leaves_nothing(fetch, cache, monkeypatch):
    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(_fetch, "load_tu", interrupt)
    with pytest.raises(KeyboardInterrupt):
        fetch("TINY")
    assert not list(cache.iterdir())


def test_a_damaged_cache_says_what_to_delete(fetch, cache):
    cache.mkdir()
    (cache / "TINY.zip").write_bytes(b"PK")
    with pytest.raises(ValueError, match=r"delete .*TINY\.zip"):
        fetch("TINY")


@pytest.mark.parametrize(
    "options",
    [
        {"name": "../TINY"},
        {"name": ""},
        {"name": None},
        {"name": "TINY", "timeout": 0},
        {"name": "TINY", "base_url": "a/folder"},
    ],
)
def test_bad_arguments_are_refused_before_any_request(fetch, server, cache, options):
    with pytest.raises(ValueError, match=list(options)[-1]):
        fetch(**options)
    assert not server.requests and not cache.exists()
