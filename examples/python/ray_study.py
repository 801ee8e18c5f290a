#!/usr/bin/env python3
"""Screen designs of a pump's mount on a Ray cluster, and check the digest against a single process's.

    python examples/python/ray_study.py                   # starts a cluster on this machine

For several machines, install `mathblocks[ray]` on each, and start Ray there:

    ray start --head                                      # on the first
    ray start --address FIRST:6379                        # on each other
    python examples/python/ray_study.py --address auto    # on the first
"""

import argparse
from contextlib import nullcontext
from pathlib import Path

from local_cluster import local_cluster

import mathblocks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--address", help="that of a running cluster")
    parser.add_argument("--samples", type=float, default=1e8)
    options = parser.parse_args()

    program = mathblocks.Program.read(Path(__file__).parent.parent / "mount/screen.mb")
    study = mathblocks.Study(program, i=range(int(options.samples)), quantiles={"cost": 0.01}, smallest=("cost", 3))
    with nullcontext() if options.address else local_cluster():
        import ray

        from mathblocks.ray import run_study

        if options.address:
            ray.init(options.address)
        report = run_study(study, progress=True)
    print(report)
    if report.digest != study.run().digest:
        raise SystemExit("a single process gives another digest")
    print("a single process gives the same digest")


if __name__ == "__main__":
    main()
