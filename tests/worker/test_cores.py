import os

import pytest

from gradebox_worker.slots.cores import cgroup_cores, usable_cores


@pytest.mark.parametrize(
    ("membership", "root", "kind", "files", "cores"),
    [
        ("0::/a/b", "/", "cgroup2", {"a/b/cpu.max": "max 100000", "a/cpu.max": "250000 100000"}, 3),
        ("0::/", "/", "cgroup2", {"cpu.max": "50000 100000"}, 1),
        ("0::/a", "/", "cgroup2", {"a/cpu.max": "max 100000"}, None),
        (
            "3:cpu,cpuacct:/pod",
            "/pod",
            "cgroup",
            {"cpu.cfs_quota_us": "400000", "cpu.cfs_period_us": "100000"},
            4,
        ),
        ("3:cpu:/", "/", "cgroup", {"cpu.cfs_quota_us": "-1", "cpu.cfs_period_us": "100000"}, None),
    ],
)
def test_the_tightest_quota_counts(tmp_path, membership, root, kind, files, cores):
    (tmp_path / "cgroup").write_text(f"5:memory:/other\n{membership}\n")
    (tmp_path / "mountinfo").write_text(
        f"30 1 0:9 {root} {tmp_path / 'tree'} rw shared:4 - {kind} cgroup rw\n"
    )
    for name, text in files.items():
        (tmp_path / "tree" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "tree" / name).write_text(text)
    assert cgroup_cores(tmp_path) == cores


def test_affinity_counts():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert usable_cores() == 1
    finally:
        os.sched_setaffinity(0, allowed)
