"""Which files a path means, and what its folders say."""

import datetime
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import offpolicy as op
import polars as pl
import pytest
from pytest import approx


def write(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    data = pl.DataFrame(columns)
    data.write_csv(path) if path.suffix == ".csv" else data.write_parquet(path)


def result(data, **options):
    return op.evaluate(op.Log(data, reward="r", propensity="p"), 0.5, op.IPW(), interval=None, **options)


def ipw(data):
    return result(data)["IPW"].value


class Store(BaseHTTPRequestHandler):
    """As much of S3 as Polars needs, over the server's folder."""

    def do_GET(self):
        url = urlsplit(self.path)
        bucket = self.server.folder
        path = bucket / unquote(url.path).removeprefix("/bucket").lstrip("/")
        if "list-type" in url.query:
            prefix = parse_qs(url.query).get("prefix", [""])[0]
            sizes = {
                str(file.relative_to(bucket)): file.stat().st_size
                for file in bucket.rglob("*")
                if file.is_file()
            }
            entries = "".join(
                f"<Contents><Key>{key}</Key><Size>{size}</Size>"
                "<LastModified>2027-01-01T00:00:00Z</LastModified></Contents>"
                for key, size in sorted(sizes.items())
                if key.startswith(prefix)
            )
            self.reply(200, f"<ListBucketResult>{entries}</ListBucketResult>".encode())
        elif not path.is_file():
            self.reply(404, b"")
        elif "Range" not in self.headers:
            self.reply(200, path.read_bytes())
        else:
            content = path.read_bytes()
            first, last = self.headers["Range"].removeprefix("bytes=").split("-")
            start = int(first) if first else max(len(content) - int(last), 0)
            body = content[start : int(last) + 1 if first and last else None]
            self.reply(206, body, f"bytes {start}-{start + len(body) - 1}/{len(content)}")

    do_HEAD = do_GET

    def reply(self, status, body, span=None):
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        self.send_header("Last-Modified", "Fri, 01 Jan 2027 00:00:00 GMT")
        self.send_header("ETag", str(hash(body)))
        if span:
            self.send_header("Content-Range", span)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(params=["path", "file URL", "object store"])
def at(request, tmp_path, monkeypatch):
    """Names what lies below `tmp_path`."""
    if request.param != "object store":
        scheme = "file://" if request.param == "file URL" else ""
        yield lambda below: f"{scheme}{tmp_path}/{below}"
        return
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("POLARS_TEMP_DIR", str(tmp_path.parent / "polars"))
    with ThreadingHTTPServer(("127.0.0.1", 0), Store) as server:
        server.folder = tmp_path
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        options = {
            "aws_endpoint_url": f"http://127.0.0.1:{server.server_port}",
            "aws_allow_http": "true",
            "aws_region": "none",
            "aws_access_key_id": "none",
            "aws_secret_access_key": "none",
        }
        yield lambda below: op.Files(f"s3://bucket/{below}", storage_options=options)
        server.shutdown()


@pytest.fixture(params=["parquet", "csv"])
def suffix(request):
    return request.param


@pytest.mark.parametrize("below", ["log", "log/", "log/**/*.{}", "log/day=*/*"])
def test_hidden_and_empty_files_are_passed_over(below, suffix, at, tmp_path):
    write(tmp_path / f"log/day=1/a.{suffix}", r=[1], p=[0.5])
    write(tmp_path / f"log/day=2/b c.{suffix}", p=[0.25], r=[1])
    write(tmp_path / f"log/_temporary/0/c.{suffix}", r=[9], p=[0.5])
    write(tmp_path / f"log/day=2/.d.{suffix}", r=[9], p=[0.5])
    (tmp_path / f"log/day=2/e.{suffix}").touch()
    (tmp_path / "log/_SUCCESS").write_text("done")
    by_day = result(at(below.format(suffix)), by="day")["IPW"]
    assert {day: estimate.value for day, estimate in by_day.items()} == {1: 1, 2: 2}


def test_only_folders_below_the_path_are_partitions(suffix, at, tmp_path):
    write(tmp_path / f"_runs/p=0.1/day=3/a.{suffix}", r=[1], p=[0.5])
    assert ipw(at(f"_runs/p=0.1/day=3/a.{suffix}")) == 1
    with pytest.raises(op.InputError, match="no column 'day'"):
        result(at("_runs/p=0.1/day=3"), by="day")
    # Here it is a partition, but the file's own column wins.
    assert ipw(at("_runs")) == 1


@pytest.mark.parametrize(
    ("folders", "labels"),
    [
        (["1.1", "1.10"], ["1.1", "1.10"]),
        (["007", "7"], ["007", "7"]),
        (["10", "9"], [9, 10]),
        (["a%2Fb", "c"], ["a/b", "c"]),
    ],
)
def test_partitions_never_merge(folders, labels, suffix, tmp_path, either_way):
    for folder in folders:
        write(tmp_path / f"ver={folder}/a.{suffix}", r=[1], p=[0.5])
    assert list(result(tmp_path, by="ver")["IPW"]) == labels


def test_partitions_of_typed_files_have_types(tmp_path):
    write(tmp_path / "day=2027-01-02/p=0.25/a.parquet", r=[1, 1])
    assert result(tmp_path, by="day")["IPW", datetime.date(2027, 1, 2)].value == 2


@pytest.mark.parametrize("below", ["log", "log/**/*.parquet"])
def test_links_are_followed_once(below, tmp_path):
    write(tmp_path / "log/a.parquet", r=[1], p=[0.5])
    write(tmp_path / "elsewhere/b.parquet", r=[0], p=[0.5])
    (tmp_path / "log/linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "log/circle").symlink_to(tmp_path / "log")
    outcome = result(tmp_path / below)
    assert (outcome["IPW"].value, outcome.diagnostics.rows) == (0.5, 2)


@pytest.mark.parametrize("below", ["table", "table/**/*.parquet", "table/day=1", "*/day=1/*.parquet"])
def test_a_delta_table_is_refused(below, at, tmp_path):
    write(tmp_path / "table/day=1/a.parquet", r=[1], p=[0.5])
    (tmp_path / "table/_delta_log").mkdir()
    (tmp_path / "table/_delta_log/0.json").write_text("{}")
    with pytest.raises(op.InputError, match=r"Delta table.*scan_delta"):
        ipw(at(below))


def test_a_policy_file_under_a_folder_like_a_partition(suffix, tmp_path):
    write(path := tmp_path / f"run=3/policy.{suffix}", a=[0, 1], probability=[0.25, 0.75])
    log = op.Log(reward=[1.0], propensity=0.5, action=[1])
    assert op.evaluate(log, op.PolicyTable(path))["IPW"].value == approx(1.5)


FEW_OPEN_FILES = """
import resource, sys
import offpolicy as op
from offpolicy.sources import stream

resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
stream.WHOLE_ROWS = 0
print(op.evaluate(op.Log(sys.argv[1], reward="r", propensity="p"), 0.5, op.IPW())["IPW"].value)
"""


def test_many_small_files(tmp_path):
    pytest.importorskip("resource", reason="Only POSIX limits open files this way.")
    for number in range(1100):
        (tmp_path / f"{number}.csv").write_text(f"r,p\n{number},0.5\n")
    command = [sys.executable, "-c", FEW_OPEN_FILES, tmp_path]
    assert float(subprocess.run(command, capture_output=True, check=True, timeout=120).stdout) == approx(
        549.5
    )
