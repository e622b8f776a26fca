"""Downloads from a server on this computer that fails in each of the usual ways."""

import threading
import zlib
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from astropy.table import Table

from catalog_files import write_hlist, write_sahyadri
from stablefisher import InputError
from stablefisher.catalogs import fetch as fetching
from stablefisher.catalogs.fetch import fetch
from stablefisher.catalogs.formats.request import ReadSettings


class Handler(BaseHTTPRequestHandler):
    """Serves the server's `content`, but for its `mishaps`: one for each request in turn."""

    def do_GET(self):
        site = self.server
        mishap = site.mishaps.pop(0) if site.mishaps else site.always
        content = mishap.get("content", site.content)
        asked = self.headers["Range"] if mishap.get("ranges", True) else None
        start = int(asked.removeprefix("bytes=").rstrip("-")) if asked else 0
        site.starts.append(start)  # before the answer, after which the test may go on
        self.send_response(mishap.get("status", 206 if asked else 200))
        if mishap.get("length", True):
            self.send_header("Content-Length", str(len(content) - start))
        if asked:
            self.send_header("Content-Range", f"bytes {start}-{len(content) - 1}/{len(content)}")
        self.send_header("ETag", f'"{zlib.crc32(content)}"')
        self.end_headers()
        self.wfile.write(content[start:][: mishap.get("cut")])


@pytest.fixture
def site(tmp_path_factory, haloes, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(fetching, "FIRST_PAUSE", 0)
    with HTTPServer(("127.0.0.1", 0), Handler) as site:
        site.content = write_hlist(tmp_path_factory.mktemp("site") / "a", haloes).read_bytes()
        site.mishaps, site.always, site.starts = [], {}, []
        threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
        yield site
        site.shutdown()


def get(site, path):
    fetch(f"http://127.0.0.1:{site.server_port}/{path.name}", path, ReadSettings(), 200)
    assert list(path.parent.iterdir()) == [path]
    return path.read_bytes()


@pytest.mark.parametrize(
    ("mishaps", "starts"),
    [
        ([], [0]),
        ([{"status": 503}, {"status": 429}], [0, 0, 0]),
        ([{"cut": 5000}, {"status": 503, "ranges": False}], [0, 0, 4999]),
        ([{"cut": 101}] * 20, list(range(0, 2001, 100))),
        ([{"cut": 5000}, {"ranges": False}], [0, 0]),
    ],
)
def test_a_download_is_retried_and_resumed(site, tmp_path, mishaps, starts):
    site.mishaps = list(mishaps)
    assert get(site, tmp_path / "r1/a.list") == site.content
    assert site.starts == starts


@pytest.mark.parametrize("ranges", [False, True])
def test_a_cut_at_a_lines_end_is_found_without_a_stated_length(site, tmp_path, ranges):
    site.always = {"length": False, "ranges": ranges}
    site.mishaps = [site.always | {"cut": site.content.index(b"\n", len(site.content) // 2) + 1}]
    assert get(site, tmp_path / "a.list") == site.content


@pytest.mark.parametrize("replaced", [False, True])
def test_the_next_fetch_resumes_unless_the_servers_file_has_changed(site, tmp_path, replaced):
    site.mishaps, site.always = [{"cut": 5000}], {"status": 503, "ranges": False}
    with pytest.raises(InputError, match=r"a\.list: 503"):
        get(site, tmp_path / "a.list")
    assert not (tmp_path / "a.list").exists()
    site.always, site.starts = {}, []
    if replaced:
        site.content = site.content.replace(b"#", b"##", 1)
    assert get(site, tmp_path / "a.list") == site.content
    assert site.starts == [4999] + [0] * replaced


@pytest.mark.parametrize(
    ("name", "always", "cause"),
    [
        ("a.list", {"status": 404}, "404"),
        ("a.list", {"content": b""}, "empty"),
        ("a.list", {"content": b"\n<!DOCTYPE html><title>Sign in</title>"}, "a web page"),
        ("a.list", {"content": b"Too many users. Try again later.\n"}, "not kept"),
        ("a.hdf5", {"content": b'{"error": "quota exceeded"}'}, "not kept"),
    ],
)
def test_what_is_no_catalogue_is_not_kept(site, tmp_path, name, always, cause):
    site.always = always
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        get(site, tmp_path / name)
    assert len(site.starts) == 1
    assert not list(tmp_path.iterdir())


def test_a_gzipped_file_must_pass_its_checksum(site, tmp_path, haloes):
    site.content = write_sahyadri(tmp_path / "site.fits.gz", haloes).read_bytes()
    site.mishaps = [{"content": site.content[:-8] + bytes(4) + site.content[-4:]}]
    path = tmp_path / "r1/out_100_basic.fits.gz"
    with pytest.raises(InputError, match="CRC check failed"):
        get(site, path)
    assert get(site, path) == site.content


def test_a_sahyadri_catalogue_waits_for_the_file_that_holds_its_vpeak(site, tmp_path, haloes):
    whole = Table.read(write_sahyadri(tmp_path / "whole.fits.gz", haloes))
    contents = {}
    for part in ("extended", "basic"):
        names = [name for name in whole.colnames if (name == "Vpeak") == (part == "extended")]
        whole[names].write(tmp_path / f"{part}.fits")
        contents[f"out_100_{part}.fits"] = (tmp_path / f"{part}.fits").read_bytes()
    extended, basic = ({"content": content} for content in contents.values())
    site.mishaps = [basic, {"status": 404}, basic, extended]
    path = tmp_path / "r1/out_100_basic.fits"
    url = f"http://127.0.0.1:{site.server_port}/{path.name}"
    with pytest.raises(InputError, match=r"out_100_extended\.fits: 404"):
        fetch(url, path, ReadSettings(), 200)
    assert not path.exists()
    fetch(url, path, ReadSettings(), 200)
    assert {file.name: file.read_bytes() for file in path.parent.iterdir()} == contents


@pytest.mark.parametrize("damaged", ["basic", "extended", "list"])
def test_each_gzipped_file_of_a_catalogue_is_read_to_its_checksum(site, tmp_path, haloes, damaged):
    parts = {"basic": "id pid x y z M200b", "extended": "scale Vpeak"}
    files = {p: write_sahyadri(tmp_path / f"{p}.fits.gz", haloes, parts[p]) for p in parts}
    path = tmp_path / "r1/out_100_basic.fits.gz"
    if damaged == "list":
        files = {"list": write_hlist(tmp_path / "a.list.gz", haloes)}
        path = tmp_path / "r1/a.list.gz"
    contents = {part: file.read_bytes() for part, file in files.items()}
    contents[damaged] = contents[damaged][:-8] + bytes(4) + contents[damaged][-4:]
    site.mishaps = [{"content": content} for content in contents.values()]
    with pytest.raises(InputError, match="CRC check failed"):
        get(site, path)
    assert not list(path.parent.iterdir())


def test_only_web_addresses_are_fetched(tmp_path):
    (tmp_path / "a").write_text("haloes")
    with pytest.raises(InputError, match="only http"):
        fetch((tmp_path / "a").as_uri(), tmp_path / "b", ReadSettings(), 200)
