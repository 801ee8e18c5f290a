"""These start a cluster of their own, on the loopback address."""

import importlib.util
import os
import signal
import subprocess
import sys

import manual
import numpy as np
import pytest
from local_cluster import local_cluster

import mathblocks as mb

pytestmark = pytest.mark.skipif(importlib.util.find_spec("ray") is None, reason="needs Ray")

PROGRAM = mb.Program.from_text("""
    input i: scalar
    output loss = exp(random.normal(7, stream("loss"), i))
    require loss < 20
""")


@pytest.fixture(scope="module")
def ray():
    with local_cluster(cpus=2, gpus=0):
        import ray

        assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
        yield ray


@pytest.fixture
def cluster(ray):
    import mathblocks.ray

    return mathblocks.ray


def test_workers_that_are_killed_in_mid_run_leave_no_trace(ray, cluster, tmp_path):
    class Doomed(mb.Study):
        """Kills its own process in the first pass and in a replay, each once, when it has counted a shard."""

        def die(self, name):
            try:
                with open(tmp_path / name, "x") as marker:
                    marker.write(str(os.getpid()))
            except FileExistsError:
                return
            os.kill(os.getpid(), signal.SIGKILL)

        def run_shard(self, part, parts, **options):
            state = super().run_shard(part, parts, **options)
            if part == 3:
                self.die("first pass")
            return state

        def _replay(self, state, part, parts, device):
            counts = super()._replay(state, part, parts, device)
            if part == 2:
                self.die("replay")
            return counts

    study = Doomed(PROGRAM, i=range(5, 4_000_005), quantiles={"loss": [0.5, 0.999]}, largest=("loss", 4))
    seen = []
    report, alone = cluster.run_study(study, shards=7, progress=seen.append), study.run()
    assert len({int(marker.read_text()) for marker in tmp_path.iterdir()} - {os.getpid()}) == 2
    assert report.to_json() == alone.to_json() and report.digest is not None
    losses = PROGRAM.run_batch(i=range(5, 4_000_005)).filled("loss")
    assert report.summary["loss"].quantiles[0.999] == mb.evaluate("quantile(x, 0.999)", x=losses[losses < 20])
    assert seen[6] == mb.Progress(4_000_000, 4_000_000, 1) and seen[-1].pass_number > 1


def test_columns_are_shared_among_more_shards_than_rows(cluster):
    study = mb.Study(mb.Program.from_text("input x: scalar; output x"), x=[5, 1, 3], quantiles={"x": 0.75})
    report = cluster.run_study(study, shards=5)
    assert (report.summary["x"].quantiles, report.digest) == ({0.75: 4}, study.run().digest)


def test_a_generation_has_the_losses_of_a_single_process(cluster):
    x = np.linspace(1, 2, 50)
    context = mb.Context("mean((candidate - y) ^ 2)", x=x, y=3 * x * x)
    shared = cluster.ClusterContext(context)
    texts = ["2 * x", "log(-x)", "x * x * 1.5", "x +", "exp(0.5 * x)"]
    tokens = mb.Tokens(["x", "constant", "_ * _"], [1, 0, 2, 7, 1, 0, 0, 2, 2], [0, 3, 4, 9], [2, 1.5])
    for candidates in (texts, tokens, []):
        (losses, fitted), (expected, alone) = shared.fit(candidates), context.fit(candidates)
        for found in (losses, shared.score(fitted)):
            assert (found.values.tobytes(), found.faults) == (expected.values.tobytes(), expected.faults)
        assert fitted.constants.tolist() == alone.constants.tolist() if candidates is tokens else fitted == alone


def test_an_error_in_a_task_is_raised_as_it_is(cluster):
    with pytest.raises(mb.InputError, match="nothing is named `lose`"):
        cluster.run_study(mb.Study(PROGRAM, i=range(9), quantiles={"lose": 0.5}))
    for resources, message in [({"cpus": 0}, "no CPU and no GPU"), ({"gpus": 1}, "the cluster has none")]:
        with pytest.raises(mb.InputError, match=message):
            cluster.run_study(mb.Study(PROGRAM, i=range(9)), **resources)


def test_the_example_uses_all_that_the_machine_has(root):
    line = [sys.executable, root / "examples/python/ray_study.py", "--samples", "1e6"]
    done = subprocess.run(line, capture_output=True, text=True, timeout=300)
    assert done.stdout.endswith("a single process gives the same digest\n"), done.stderr


def test_the_examples_of_the_manual_run(ray):
    manual.check("Ray")
