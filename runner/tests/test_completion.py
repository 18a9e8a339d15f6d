"""What the Tab key offers. packages/tests presses it in real shells."""

from verbs_conform import completion


def test_ids_are_offered_a_folder_at_a_time(bench):
    bench.write_suite()
    assert completion.case_ids("") == ["cm/", "verbs/"]
    assert completion.case_ids("verbs/") == ["verbs/cq/", "verbs/qp/"]
    assert completion.case_ids("verbs/qp/create[") == ["verbs/qp/create[rc]", "verbs/qp/create[ud]"]


def test_devices_and_their_ports_come_from_sysfs(tmp_path, monkeypatch):
    monkeypatch.setattr(completion, "SYSFS_DEVICES", tmp_path / "infiniband")
    assert completion.host_devices("") == []
    for port in "12":
        (tmp_path / "infiniband/mlx4_0/ports" / port).mkdir(parents=True)
    assert completion.host_devices("ml") == ["mlx4_0"]
    assert sorted(completion.host_devices("mlx4_0:")) == ["mlx4_0:1", "mlx4_0:2"]
