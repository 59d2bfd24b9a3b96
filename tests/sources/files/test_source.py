"""Files in every format, and as people really save them."""

import gzip
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
import offpolicy as op
import polars as pl
import pytest
from logs import frame, log_of, numbers
from numpy.testing import assert_allclose

DATA = frame(2000)
WRITERS = {
    "parquet": pl.DataFrame.write_parquet,
    "csv": pl.DataFrame.write_csv,
    "tsv": lambda data, path: data.write_csv(path, separator="\t"),
    "csv.gz": lambda data, path: path.write_bytes(gzip.compress(data.write_csv().encode())),
    "jsonl": pl.DataFrame.write_ndjson,
    "arrow": pl.DataFrame.write_ipc,
}
CLEAN = "item,click,p,p_new\na,1,0.5,1\nb,1,0.5,0\nc,0,0.25,0.5\nd,1,0.5,0.5\n"


def result(data, **options):
    log = log_of(data, reward=["r", "click"], **options)
    return numbers(op.evaluate(log, "t", interval="normal", by="country"))


def values(data, **options):
    return numbers(op.evaluate(op.Log(data, reward="click", propensity="p", **options), "p_new"))[
        :, 0
    ].tolist()


@pytest.mark.parametrize("options", [{}, {"episode": "episode", "step": "step", "cluster": "user"}])
@pytest.mark.parametrize("suffix", WRITERS)
def test_units_may_span_files_of_any_format(suffix, options, tmp_path, either_way):
    for index, part in enumerate(DATA.iter_slices(700)):
        WRITERS[suffix](part, tmp_path / f"part {index}.{suffix}")
    (tmp_path / "_SUCCESS").touch()
    for path in (tmp_path, f"{tmp_path}/*.{suffix}"):
        assert_allclose(result(path, **options), result(DATA, **options), rtol=1e-9)


@pytest.mark.parametrize("suffix", ["parquet", "csv", "jsonl"])
def test_partitioned_datasets(suffix, tmp_path, either_way):
    for (country, source), part in DATA.partition_by(
        "country", "source", as_dict=True, include_key=False
    ).items():
        (folder := tmp_path / f"country={country}" / f"source={source}").mkdir(parents=True)
        WRITERS[suffix](part, folder / f"0.{suffix}")
    assert_allclose(result(tmp_path), result(DATA), rtol=1e-9)


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_urls_go_to_polars(suffix, tmp_path):
    WRITERS[suffix](DATA, tmp_path / f"log.{suffix}")
    assert_allclose(result(f"file://{tmp_path}/log.{suffix}"), result(DATA), rtol=1e-9)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ", "),
        "\ufeff" + CLEAN,
        "Clicks, by item\n\n" + CLEAN,
        "Export,,,\n,,,\n" + CLEAN + ",,,\n\n",
        CLEAN.replace("\nc", "\n\nc"),
        CLEAN.replace("item,click,p,p_new", "Item, CLICK ,P,P New"),
        CLEAN.replace(",1,0.5", ",TRUE,0.5").replace(",0,0.25", ",FALSE,0.25"),
        CLEAN.replace("0.25", "25%"),
        "\n".join(",".join(f'"{cell}"' for cell in line.split(",")) for line in CLEAN.split()),
    ],
)
@pytest.mark.parametrize("name", ["log.csv", "log [1].CSV"])
def test_csv_as_people_save_it(text, name, tmp_path, either_way):
    (tmp_path / name).write_bytes(text.encode())
    assert values(tmp_path / name) == pytest.approx([0.75, 0.6])


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_a_decimal_after_many_integers(suffix, tmp_path, either_way):
    rows = [(1, 1, 1)] * 20_000 + [(0.6, 1, 1)]
    lines = ["click,p,p_new", *(",".join(map(str, row)) for row in rows)]
    lines = (
        lines
        if suffix == "csv"
        else [json.dumps(dict(zip(lines[0].split(","), row, strict=True))) for row in rows]
    )
    (tmp_path / f"log.{suffix}").write_text("\n".join(lines))
    assert values(tmp_path / f"log.{suffix}")[0] == pytest.approx(20_000.6 / 20_001, abs=1e-12)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_other_encodings_must_be_named(encoding, tmp_path):
    (path := tmp_path / "log.csv").write_bytes(CLEAN.replace("a,", "é,").encode(encoding))
    with pytest.raises(op.InputError, match="not UTF-8"):
        values(path)
    assert values(op.Files(path, encoding=encoding)) == pytest.approx([0.75, 0.6])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "Total,3,0.9,1\n", "totals row"),
        (CLEAN + ",3,1.75,2\n", "totals row: its 'click' of 3"),
        (
            CLEAN.replace("b,1", "b,"),
            r"'click' must be a finite number, but is missing in row 1 \(line 3\) of .*log",
        ),
        (CLEAN.replace("b,1", "b,n/a"), "is 'n/a' in row 1"),
        (CLEAN.replace("b,1", "b,x,1"), "more cells than the header"),
        (CLEAN.replace("item", "click"), "more than once"),
        (CLEAN.replace("click", "clicks"), "Did you mean 'clicks'"),
        ('click,p,p_new\n"1,234",1,1\n', "decimals or thousands"),
        ("item,click,p,p_new\n", "empty"),
        ("", "empty"),
        ("x" * 5_000_000, "longer than the limit"),
    ],
    ids=range(11),
)
def test_a_bad_file_is_refused_with_its_cause(text, message, tmp_path, either_way):
    (tmp_path / "log.csv").write_text(text)
    with pytest.raises(op.InputError, match=message):
        values(tmp_path / "log.csv")


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_a_bad_row_names_its_file(suffix, tmp_path, either_way):
    bad = DATA.with_columns(p=pl.when(pl.int_range(2000).is_in([705, 1900])).then(50.0).otherwise("p"))
    for index, part in enumerate(bad.iter_slices(700)):
        WRITERS[suffix](part, tmp_path / f"{index}.{suffix}")
    with pytest.raises(op.InputError, match=rf"50.* in row 5 .*1\.{suffix} \(2 bad rows in all\)"):
        result(tmp_path)
    assert op.evaluate(log_of(tmp_path, bad_rows="skip"), "t").diagnostics.skipped_rows == 2


@pytest.mark.parametrize(
    ("second", "first"),
    [
        ("2026-10-02 08:00", "2026-09-30 21:00"),
        ("2026-10-02T08:00:00+09:00", "2026-10-01T21:00:00+00:00"),
        ("02.10.2026", "30.09.2026"),
        ("2 Oct 2026", "30 Sep 2026"),
        ("October 2, 2026 08:00", "September 30, 2026 21:00"),
        ("02/10/2026", "03/09/2026"),
    ],
)
def test_dates_order_steps(second, first, tmp_path):
    (path := tmp_path / "log.csv").write_text(f'id,at,click,p,p_new\n1,"{second}",1,1,1\n1,"{first}",0,1,1\n')
    with pytest.raises(op.InputError, match="day and month") if "/" in first else nullcontext():
        assert values(path, episode="id", step="at", discount=0.5) == [0.5, 0.5]


def test_ids_and_policy_tables_as_people_save_them(tmp_path, either_way):
    (tmp_path / "log.csv").write_text("item,click,p\ntea,1,0.5\n tea ,0,0.5\nmilk,1,0.5\n")
    (tmp_path / "table.csv").write_text("ITEM;Probability;\ntea ;0,8;\nmilk;0,2;\n")
    log = op.Log(tmp_path / "log.csv", reward="click", propensity="p", action="item", cluster="item")
    found = op.evaluate(log, op.PolicyTable(tmp_path / "table.csv"))
    assert (found["IPW"].value, found.diagnostics.units) == pytest.approx((2 / 3, 2))


@pytest.mark.filterwarnings("ignore::offpolicy.ReliabilityWarning")
@pytest.mark.parametrize("options", [{}, {"cluster": "user"}])
@pytest.mark.parametrize("last", ["0.5", "50%"])
def test_later_passes_over_text_read_the_same_numbers(last, options, tmp_path, small_batches):
    rewards = [*np.round(np.linspace(0, 1, 999), 2).tolist(), 0.5]
    data = pl.DataFrame({"r": rewards, "p": 0.5, "t": [0.25, 0.75] * 500, "user": np.arange(1000) % 97})
    data.with_columns(r=pl.Series([*map(str, rewards[:-1]), last])).write_csv(tmp_path / "log.csv")

    def found(source):
        log = op.Log(source, reward="r", propensity="p", reward_range=(0, 1), **options)
        spread = op.distribution(log, "t")
        by_target = op.evaluate(log, "t", op.IPW(), by="t", interval="normal").to_polars()
        return [spread.mean(), spread.quantile(0.3), spread.cdf(0.5), *by_target["value"]], by_target[
            "segment"
        ]

    (own, labels), (expected, _) = found(tmp_path / "log.csv"), found(data)
    assert_allclose(own, expected, 1e-12)
    assert labels.to_list() == ["0.25", "0.75"]


def test_a_late_bad_cell_is_quoted_from_a_grouped_file(tmp_path, small_batches):
    (tmp_path / "log.csv").write_text("r,user\n" + "1,a\n0,b\n" * 400 + "oops,a\n")
    with pytest.raises(op.InputError, match=r"'oops' in row 800 \(line 802\)"):
        op.evaluate(op.Log(tmp_path / "log.csv", reward="r", propensity=0.5, cluster="user"), 0.5)


def test_a_short_file_is_read_whole_however_wide(tmp_path):
    data = DATA.with_columns(remark=pl.lit("x" * 9000))
    data.write_csv(tmp_path / "log.csv")
    studies = [
        op.ieoe(op.Task(log_of(own), "t", 0.5), op.IPW(), seeds=5, rng=0)
        for own in (tmp_path / "log.csv", data)
    ]
    assert_allclose(*(study.squared_errors["IPW"] for study in studies))


def written(path, rewards=DATA["r"]):
    DATA.with_columns(r=rewards).write_csv(path)
    return path


def ipw(log, policy="t"):
    return op.evaluate(log, policy, op.IPW(), interval=None)["IPW"].value


@pytest.mark.filterwarnings("ignore::offpolicy.ReliabilityWarning")
@pytest.mark.parametrize("options", [{}, {"cluster": "user"}])
def test_threads_may_share_a_streamed_log(options, tmp_path, small_batches):
    log, policies = log_of(written(tmp_path / "log.csv"), **options), ["t", "p", "pi0"] * 10
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(ipw, [log] * len(policies), policies))
    assert_allclose(found, [(DATA["r"] * DATA[policy] / DATA["p"]).mean() for policy in policies])


def test_later_passes_need_no_disk(tmp_path, small_batches, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    log = log_of(written(tmp_path / "log.csv"))
    assert [ipw(log), ipw(log), ipw(log)] == pytest.approx([ipw(log_of(DATA))] * 3)


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_an_empty_file_of_clusters_is_refused(suffix, tmp_path):
    WRITERS[suffix](DATA.clear(), path := tmp_path / f"log.{suffix}")
    with pytest.raises(op.InputError, match="empty"):
        ipw(log_of(path.as_uri(), cluster="user"))
