import json
import math
import pickle

import numpy as np
import pytest

import mathblocks as mb

TEXT = """
input i, gain: scalar
load = gain * exp(random.normal(7, stream("load"), i))
require light: load < 5
output load
output group = fmod(i, 3)
output pair = [load, 1]
"""
PROGRAM = mb.Program.from_text(TEXT)
QUESTIONS = {
    "quantiles": {"load": [0.5, 0.9]},
    "histograms": {"load": (0, 4, 8)},
    "largest": ("load", 3),
    "by": "group",
}
STUDY = mb.Study(PROGRAM, {"i": range(1001), "gain": 2}, **QUESTIONS)


def test_a_report_has_the_statistics_of_its_samples(device):
    loads = PROGRAM.run_batch(i=range(1001), gain=2).filled("load")
    passed = loads[~np.isnan(loads)]
    report = STUDY.run(device=device)
    load = report.summary["load"]
    assert report.gates == [mb.Gate("light", len(passed), 1001 - len(passed), 0)]
    assert (load.count, load.minimum, load.maximum) == (len(passed), passed.min(), passed.max())
    assert [load.mean, load.standard_deviation] == pytest.approx(
        [math.fsum(passed) / len(passed), passed.std(ddof=1)], 1e-15
    )
    assert load.quantiles == pytest.approx({p: np.quantile(passed, p) for p in (0.5, 0.9)}, 1e-15)
    assert load.tails[0.9][1].count == (passed > load.quantiles[0.9]).sum()
    assert load.histogram.counts == np.histogram(passed, 8, (0, 4))[0].tolist()
    assert load.by[1].maximum == np.nanmax(loads[1::3])
    assert report.summary["pair"].mean.tolist() == [load.mean, 1]
    assert [row.index for row in report.kept] == np.argsort(-loads)[:3].tolist()
    assert report.kept[0].outputs["pair"].tolist() == [passed.max(), 1]


def test_the_report_is_the_commands(command, tmp_path):
    (tmp_path / "model.mb").write_text(TEXT)
    flags = "--samples i=0..1001 -i gain=2 --quantile load:0.5 --quantile load:0.9 --histogram load:0:4:8"
    flags += " --largest load:3 --by group --json"
    printed = json.loads(command("run", tmp_path / "model.mb", *flags.split()))
    report = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(STUDY)).run(device=["cpu", "simulated"])))
    assert json.loads(report.to_json()) == printed
    assert report.digest == printed["digest"] and report.digest in repr(report)


def test_shards_merge_in_any_order(tmp_path):
    states = [pickle.loads(pickle.dumps(STUDY.run_shard(part, 3))) for part in (3, 1, 2)]
    assert STUDY.finish(states).digest == STUDY.run().digest
    partial = mb.StudyState.merge(states[:2])
    assert partial.gaps == [range(333, 667)] and partial.report().digest is None
    with pytest.raises(mb.InputError, match="lacks the samples"):
        STUDY.finish(states[:2])
    with pytest.raises(mb.InputError, match="count twice"):
        STUDY.finish(states * 2)
    partial.write(tmp_path / "state.json")
    assert STUDY.run(checkpoint=tmp_path / "state.json").digest == STUDY.run().digest
    assert mb.StudyState.read(tmp_path / "state.json").gaps == []


def test_a_round_takes_each_of_its_own_shards_once():
    state = mb.StudyState(STUDY.run_shard(1, 1)._native.next_round(False))
    halves = [STUDY._replay(state, part, 2, "cpu") for part in (1, 2)]
    other = mb.Study(PROGRAM, i=range(1001), gain=1, **QUESTIONS)
    stray = other._replay(mb.StudyState(other.run_shard(1, 1)._native.next_round(False)), 2, 2, "cpu")
    for shards, message in [(halves[:1], "lacks"), (halves * 2, "twice"), ([halves[0], stray], "another round")]:
        with pytest.raises(mb.InputError, match=message):
            state._native.after_round(shards)
    assert mb.StudyState(state._native.after_round(halves[::-1])).report().digest == STUDY.run().digest


def test_columns_and_files_are_samples(tmp_path):
    program = mb.Program.from_text("input x, y: scalar; output z = x * y")
    (tmp_path / "rows.csv").write_text("name,x,y\nann,1,4\nbob,2,5\ncid,3,1\n")
    of_file = mb.Study(program, rows=tmp_path / "rows.csv", copied=["name"], largest=("z", 1)).run()
    of_columns = mb.Study(program, x=[1, 2, 3], y=np.array([4, 5, 1]), largest=("z", 1)).run()
    assert of_file.kept == [mb.KeptSample(1, {"x": 2, "y": 5}, {"z": 10}, {"name": "bob"})]
    assert of_columns.digest == of_file.digest
    with pytest.raises(mb.InputError, match="either"):
        mb.Study(program, x=1, y=2)


def test_statistics_are_withheld_for_an_invalid_sample():
    program = mb.Program.from_text("input i: scalar; output y = 12 / i")
    summary = mb.Study(program, i=range(4)).run().summary["y"]
    with pytest.raises(mb.InvalidResultError, match="sample 0: line 1") as raised:
        _ = summary.mean
    assert (raised.value.sample, summary.invalid, "withheld" in repr(summary)) == (0, 1, True)
    assert mb.Study(program, i=range(4), skip_invalid=True).run().summary["y"].mean == 22 / 3
