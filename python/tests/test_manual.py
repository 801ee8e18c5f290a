import doctest

import manual
import pytest

import mathblocks as mb

NEEDS = {"Tables": "pandas", "On a GPU": "torch"}


# The section on Ray runs with the other tests that need a cluster.
@pytest.mark.parametrize("section", [section for section in manual.SECTIONS if section != "Ray"])
def test_the_examples_of_the_manual_run(request, section):
    if section == "On a GPU":
        request.getfixturevalue("gpu")
    if section in NEEDS:
        pytest.importorskip(NEEDS[section])
    manual.check(section)


@pytest.mark.parametrize("module", [mb, mb.math])
def test_the_examples_of_a_module_run(module):
    failed, attempted = doctest.testmod(module)
    assert attempted and not failed
