"""A Ray cluster on this machine that talks to no other. Start it before anything imports Ray."""

import os
import site
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest import mock


@contextmanager
def local_cluster(cpus: int | None = None, gpus: int | None = None) -> Iterator[None]:
    """By default it has all the machine's cores and GPUs."""
    if "ray" in sys.modules:
        raise RuntimeError("Ray has been imported, and has already read the settings that keep it on this machine")
    # Even with its usage statistics off, Ray asks the clouds' metadata servers where it runs, unless it finds this
    # file in the home folder. So its processes get a home of their own.
    with tempfile.TemporaryDirectory() as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        settings = {
            "HOME": home,
            "USERPROFILE": home,
            "PYTHONUSERBASE": site.getuserbase(),
            "RAY_USAGE_STATS_ENABLED": "0",
            # Despite its name, this keeps Ray on the loopback address on Linux too.
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }
        with mock.patch.dict(os.environ, settings):
            import ray

            ray.init("local", num_cpus=cpus, num_gpus=gpus, include_dashboard=False, object_store_memory=200 << 20)
            try:
                yield
            finally:
                ray.shutdown()
