"""A replaced dataset is kept whole, whatever its manifest says."""

import pytest
from support.builds import read_tree

from visverify.build.install import install_results
from visverify.results import ResultPaths


@pytest.mark.parametrize("has_manifest", [True, False])
def test_two_datasets_that_their_manifests_do_not_distinguish_are_both_kept(
    reference, tmp_path, has_manifest
):
    results, new_results = ResultPaths(tmp_path), ResultPaths(reference / "results")
    expected_trees = []
    install_results(new_results.dataset, new_results.report, results)
    for content in (b"first", b"other"):
        shard = min(results.dataset.glob("*/*.parquet"))
        shard.unlink()  # It is a hard link to the reference.
        shard.write_bytes(content)
        if not has_manifest:
            (results.dataset / "manifest.json").unlink()
        expected_trees.append(read_tree(results.dataset))
        install_results(new_results.dataset, new_results.report, results)
    assert [read_tree(path) for path in sorted(results.previous.iterdir())] == expected_trees
