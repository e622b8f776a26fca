import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from catalog_files import write_sahyadri
from stablefisher import InputError, read_catalog
from stablefisher.catalogs.fetch import fetch


@pytest.fixture(scope="module")
def server(tmp_path_factory, haloes):
    content = write_sahyadri(tmp_path_factory.mktemp("site") / "a.fits.gz", haloes).read_bytes()
    answers = {
        "/whole": (200, len(content), content),
        "/short": (200, len(content), content[:-100]),
        "/short-with-no-length": (200, None, content[:-100]),
        "/empty": (200, 0, b""),
        "/login-page": (200, 6, b"<html>"),
        "/absent": (404, 0, b""),
    }

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, length, body = answers[self.path]
            self.send_response(status)
            if length is not None:
                self.send_header("Content-Length", str(length))
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as site, pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{site.server_port}"
        site.shutdown()


def test_a_download_can_be_read(server, tmp_path, haloes):
    path = tmp_path / "r1/out_100_basic.fits.gz"
    fetch(f"{server}/whole", path)
    assert len(read_catalog(path, 200)) == len(haloes)


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        ("short", "only .* bytes came"),
        ("short-with-no-length", "ended before"),
        ("empty", "empty"),
        ("login-page", "Not a gzipped file"),
        ("absent", "404"),
    ],
)
def test_a_failed_download_leaves_nothing(server, tmp_path, page, cause):
    with pytest.raises(InputError, match=f"{page}: .*{cause}"):
        fetch(f"{server}/{page}", tmp_path / "a.fits.gz")
    assert not list(tmp_path.iterdir())


def test_only_web_addresses_are_fetched(tmp_path):
    (tmp_path / "a").write_text("haloes")
    with pytest.raises(InputError, match="only http"):
        fetch((tmp_path / "a").as_uri(), tmp_path / "b")
