"""Which devices and ports a run asks of the lab, with scripted agents in place of guests."""

from types import SimpleNamespace

import pytest
from bench import device, port

from verbs_conform import lab
from verbs_conform.lab.devices import ALL_DEVICES
from verbs_conform.lab.kernel.config import FRAGMENT


@pytest.fixture
def asked_for(bench, scripted_lab, monkeypatch):
    asked, image = [], lab.prepare()
    monkeypatch.setattr(lab, "prepare", lambda *arguments: asked.extend(arguments[3]) or image)
    bench.devices.append(device("mlx5_0", port(), port(port=2)))
    return asked


def test_plain_lab_asks_for_the_software_devices_alone(bench, asked_for):
    assert bench.run("--lab").code == 0
    assert asked_for == ["rxe0", "siw0"]
    assert not any(d.qemu or d.programs for d in lab.devices_named(asked_for))


def test_a_device_without_a_port_means_port_1(bench, asked_for):
    assert bench.run("--lab", "--device", "mlx5_0").code == 0
    assert asked_for == ["mlx5_0"]
    assert [run["port"] for run in bench.results()["runs"]] == [1]


def test_all_puts_one_device_of_each_kind_in_one_result(bench, scripted_lab, monkeypatch):
    def prepare(kernel, say, modules, names, *rest):
        return SimpleNamespace(devices=names, unbuilt=())

    monkeypatch.setattr(lab, "prepare", prepare)
    names = [name for each in ALL_DEVICES for name in each.names]
    bench.devices = [device(name, port(), port(2)) for name in names]
    assert bench.run("--lab", "--device", "all").code == 0
    runs = {
        run["device"]: run["environment"].get("model", False) for run in bench.results()["runs"]
    }
    assert runs == {each.names[0]: bool(each.cards) for each in ALL_DEVICES}
    assert (runs["efa_0"], runs["rxe0"]) == (True, False)
    assert bench.results()["untested_ports"] == []


def test_all_goes_with_no_other_device(bench, asked_for):
    done = bench.run("--lab", "--device", "all", "--device", "rxe1")
    assert (done.code, "give no other --device" in done.err) == (4, True)


def test_doctor_calls_a_model_a_model(bench, asked_for):
    said = bench.command("doctor", "--lab", "--device", "mlx5_0").out
    assert ("is a model" in said, "rxe0" in said) == (True, False)
    assert "model" not in bench.command("doctor", "--lab", "--device", "rxe0").out


def test_two_guests_cannot_share_a_model(bench, asked_for):
    done = bench.run("--lab", "--device", "mlx5_0", "--peer", "lab")
    assert (done.code, asked_for) == (4, [])


def test_the_documented_fragment_builds_the_default_devices():
    options = {option for each in ALL_DEVICES if each.by_default for option in each.kernel_options}
    assert options <= set(FRAGMENT.read_text().splitlines())
