import datetime
import pickle

import numpy as np
import pytest

import mathblocks as mb

pd = pytest.importorskip("pandas")
DAYS = pd.date_range("2024-01-01", periods=8, name="date")
nan = np.nan


@pytest.fixture
def pl():
    return pytest.importorskip("polars")


def frame(seed, index=DAYS, columns=("AAA", "000002", "NA")):
    return pd.DataFrame(1 + np.random.default_rng(seed).random((len(index), len(columns))), index, list(columns))


def same(found, expected, **options):
    check = pd.testing.assert_frame_equal if expected.ndim == 2 else pd.testing.assert_series_equal
    check(found, expected, **({"check_exact": True, "check_freq": False, "check_names": False} | options))


def test_the_short_way_agrees_with_pandas(device):
    a, b = frame(1), frame(2)
    a.iloc[6, 1] = nan
    ranks = mb.evaluate("cs_rank(ts_mean(a, 5) / b)", {"a": a, "b": b}, device=device)
    same(ranks, (a.rolling(5).mean() / b).rank(axis=1, pct=True), check_names=True)
    ranks.iloc[0, 0] = 1


@pytest.mark.parametrize(
    "index",
    [
        DAYS,
        DAYS.as_unit("s"),
        pd.date_range("2024-03-30 09:30", periods=8, freq="12h", tz="Europe/Paris"),
        pd.period_range("2023-11", periods=8, freq="M"),
        pd.Index(DAYS.date),
        pd.Index(DAYS.strftime("%Y-%m-%d")),
        pd.Index(range(2001, 2009)),
        pd.Index(np.arange(8) / 10),
        pd.RangeIndex(8),
    ],
    ids=lambda index: str(index.dtype),
)
def test_tables_meet_by_label(index):
    a, b = frame(1, index).iloc[[0, 1, 3, 4, 6]], frame(2, index, ("NA", "ZZ", "AAA")).iloc[1:]
    same(mb.evaluate("a - b", a=a, b=b), (a - b).reindex(index=index, columns=["AAA", "000002", "NA", "ZZ"]))


def test_dates_are_read_oldest_first_and_two_spellings_meet():
    a = pd.Series([3.0, 2.0, 1.0], ["3 Jan 2024", "2 Jan 2024", "1 Jan 2024"])
    b = pd.Series([10.0, 10.0], DAYS[2:4].tz_localize("Asia/Tokyo"))
    same(mb.evaluate("ts_cumsum(a) + coalesce(b, 0)", a=a, b=b), pd.Series([1, 3, 16, nan], DAYS[:4].as_unit("us")))


def test_rows_with_shuffled_numbers_keep_their_order():
    table = pd.DataFrame({"x": [3.0, 1.0, 2.0]}).sort_values("x")
    same(mb.evaluate("ts_cumsum(x)", table), table["x"].cumsum())


def test_positions_are_no_assets():
    table = pd.DataFrame(np.arange(12.0).reshape(4, 3))
    same(mb.evaluate("ts_delta(x, 1)", x=table), table.diff())
    table.columns = [2, 1, 7]
    same(mb.evaluate("ts_delta(x, 1)", x=table), table.diff())


def test_a_statistic_of_each_row_or_column_has_their_labels():
    a = frame(1)
    outputs = mb.Program.from_text(
        "input a: frame; output days = each-row:max(a); output assets = each-column:min(a)"
    ).run(a=a)
    for result in (outputs, pickle.loads(pickle.dumps(outputs))):
        same(result["days"], a.max(axis=1))
        same(result["assets"], a.min())


@pytest.mark.parametrize("assets", [("A", "B", "C"), (10001, 10002, 10003)])
@pytest.mark.parametrize("dtype", ["str", "category", "object"])
def test_text_serves_as_groups(assets, dtype):
    a = frame(1, columns=assets)
    sector = pd.Series(["oil", "bank", "oil"], assets, dtype=dtype).iloc[::-1]
    same(mb.evaluate("group_mean(a, sector)", a=a, sector=sector), a.T.groupby(sector.astype(str)).transform("mean").T)


def test_nulls_are_missing_and_integers_stay_exact():
    table = pd.DataFrame({"a": pd.array([1, None], "Int64"), "b": pd.array([None, 0.5], "Float64"), "c": [True, False]})
    same(mb.evaluate("x", x=table), pd.DataFrame({"a": [1, nan], "b": [nan, 0.5], "c": [1.0, 0.0]}))
    for large in (pd.array([2**53 + 1, None], "Int64"), [2**53 + 1, 0]):
        with pytest.raises(mb.InputError, match="cannot hold"):
            mb.evaluate("x", x=table.assign(a=large))


def test_vectors_must_have_the_same_labels_and_no_holes():
    program = mb.Program.from_text("input x, y: vector; output gap = x - y; output total = sum(x)")
    x = pd.Series([1.0, 2.0], ["A", "B"])
    same(program.run(x=x, y=pd.Series([20.0, 10.0], ["B", "A"]))["gap"], pd.Series([-9.0, -18.0], ["A", "B"]))
    with pytest.raises(mb.InputError, match="different labels"):
        program.run(x=x, y=pd.Series([1.0, 2.0], ["A", "C"]))
    with pytest.raises(mb.InputError, match='input `y`: row "B": the cell is missing'):
        program.run(x=x, y=x.where(x < 2))
    prices = frame(1)["AAA"]
    same(
        mb.Program.from_text("input p: vector; output d = diff(p, 1)").run(p=prices[::-1])["d"], prices.diff().iloc[1:]
    )


@pytest.mark.parametrize(
    ("b", "message"),
    [
        (frame(2, DAYS + pd.Timedelta(days=99)), "no date in common"),
        (frame(2, columns=["X"]), "no asset in common"),
        (frame(2, DAYS[[0, 1, 1]]), 'input `b`: the label "2024-01-02" is repeated'),
        (frame(2, DAYS.insert(0, pd.NaT)), "date among the labels is missing"),
        (frame(2).assign(name="x"), "text beside"),
    ],
)
def test_tables_that_cannot_meet_are_refused(b, message):
    with pytest.raises(mb.InputError, match=message):
        mb.evaluate("a + b", a=frame(1), b=b)


def test_long_tables_give_the_digest_of_the_command(root, command):
    folder = root / "examples/factors"
    program = mb.Program.read(folder / "factors.mb")
    fields = [f"-i{name}={folder / 'bars.parquet'}" for name in program.inputs if name != "sector"]
    printed = command("run", folder / "factors.mb", *fields, f"-isector={folder / 'sectors.csv'}")
    bars = pd.read_parquet(folder / "bars.parquet")
    by_asset = bars.set_index(list(bars.columns[[1, 0]]))
    sector = pd.read_csv(folder / "sectors.csv", dtype=str, keep_default_na=False)
    inputs = {name: by_asset[name] for name in program.inputs if name != "sector"}
    assert program.run(inputs, sector=sector.set_index(sector.columns[0])).digest == printed.split()[-1]
    assert program.run(bars, sector=sector.set_index(sector.columns[0])).digest == printed.split()[-1]


def test_a_resident_program_joins_its_tables_again(device):
    a, b = frame(1), frame(2)
    resident = mb.Program.from_text("input a, b: frame; output y = a + b").compile(a=a[:4], b=b[:4], device=device)
    same(resident.run(b=b)["y"], a[:4] + b)


def test_polars_tables_meet_by_label_and_come_back(pl):
    days = [datetime.date(2024, 1, day) for day in (1, 2, 3)]
    a = pl.DataFrame({"date": days[::-1], "A": [3, None, 1], "B": [30.0, 20.0, 10.0]})
    b = pl.DataFrame({"day": days[1:], "B": [1.0, 2.0], "A": [5.0, 5.0]})
    expected = pl.DataFrame({"date": days, "A": [None, None, 8.0], "B": [None, 21.0, 32.0]})
    assert mb.evaluate("a + b", a=a, b=b).equals(expected)
    assert mb.evaluate("a + b", a=a, b=b.to_pandas().set_index("day")).drop("date").equals(expected.drop("date"))
    assert mb.evaluate("each-row:sum(a)", a=a).equals(pl.DataFrame({"date": days, "value": [11.0, 20.0, 33.0]}))
    assert mb.evaluate("ts_delta(B, 1)", a).equals(pl.DataFrame({"date": days, "value": [None, 10.0, 10.0]}))
    assert mb.evaluate("2 * x", x=pl.Series([1, None])).to_list() == [2, None]
    with pytest.raises(mb.InputError, match="cannot hold"):
        mb.evaluate("x", x=pl.Series([2**53 + 1, None]))


def test_polars_and_pandas_read_a_long_table_alike(pl, root):
    path = root / "examples/factors/bars.parquet"
    text = "cs_rank(ts_mean(close, 5) / volume)"
    found, expected = mb.evaluate(text, pl.read_parquet(path)), mb.evaluate(text, pd.read_parquet(path))
    assert found.columns[1:] == list(expected.columns)
    np.testing.assert_array_equal(found[:, 1:].to_numpy(), expected.to_numpy())
