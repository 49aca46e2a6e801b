import pytest

from app.builds.job_families import are_called_shards, are_numbered_like_shards, job_family


@pytest.mark.parametrize(
    ("one", "other", "are_shards"),
    [
        ("cuda12.4 / test (default, 1, 5, linux.g5)", "cuda12.4 / test (default, 4, 6, linux.g5)", True),
        ("test (1/4)", "test (3/4)", True),
        ("test-shard-a", "test-shard-b", True),
        ("test shard1", "test shard12", True),
        ("test (3.11)", "test (3.12)", False),
        ("test (cuda11)", "test (cuda12)", False),
        ("build (gcc-11)", "build (gcc-12)", False),
    ],
)
def test_shards_are_one_family_and_environments_are_not(one, other, are_shards):
    assert (job_family(one) == job_family(other)) == are_shards


@pytest.mark.parametrize(
    ("names", "are_called", "are_numbered"),
    [
        (["test (1, 3)", "test (2, 3)", "test (3, 3)"], True, True),
        (["test (3/8)", "test (5/8)"], True, False),
        (["test (0)", "test (1)"], False, True),
        (["mpi (1, 4)", "mpi (2, 4)"], False, True),
        (["test (18)", "test (22)"], False, False),
        (["test (20, 2)", "test (21, 2)"], False, False),
        (["mpi (1)", "mpi (2)", "mpi (4)"], False, False),
        (["gpu (ubuntu, 70)", "gpu (ubuntu, 90)"], False, False),
    ],
)
def test_shards_count_up_and_versions_do_not(names, are_called, are_numbered):
    assert (are_called_shards(names), are_numbered_like_shards(names)) == (are_called, are_numbered)
