"""What the agent says of the host and its devices."""

import os

import pytest

from verbs_conform_reports.capabilities import ROWS


@pytest.fixture
def survey(start_agent):
    def devices(names, **members):
        reply = start_agent(FAKE_VERBS_DEVICES=names).ask(op="survey", **members)
        return {device["name"]: device for device in reply["devices"]}

    return devices


def test_the_host_is_described(start_agent):
    host = start_agent(RDMAV_FORK_SAFE="1", UNRELATED="1").ask(op="survey")["host"]
    assert (host["kernel"], host["uid"]) == (os.uname().release, os.geteuid())
    assert (host["kernel_log"], host["taint"]) == (True, 0)
    assert host["rdma_core"][0].isdigit()
    assert host["variables"]["RDMAV_FORK_SAFE"] == "1"
    assert "UNRELATED" not in host["variables"]


def test_the_boot_and_the_page_size_are_told(agent, kernel_root):
    assert agent.ask(op="survey")["host"]["boot_id"] is None
    (kernel_root / "proc/sys/kernel/random").mkdir()
    (kernel_root / "proc/sys/kernel/random/boot_id").write_text("1234-abcd\n")
    host = agent.ask(op="survey")["host"]
    assert (host["boot_id"], host["page_size"]) == ("1234-abcd", os.sysconf("SC_PAGE_SIZE"))


def test_no_device_is_no_error(survey):
    assert survey("") == {}


def test_a_roce_device_is_described(survey):
    device = survey("fake0")["fake0"]
    assert device["obstacle"] is None
    assert (device["provider"], device["firmware"]) == ("fake_verbs", "1.2.3")
    assert device["guid"] == "0002:c900:0000:0001"
    assert device["ports"] == [
        {
            "port": 1,
            "state": "IBV_PORT_ACTIVE",
            "transport": "roce",
            "mtu": 1024,
            "lid": 0,
            "netdev": "lo",
            "addresses": ["127.0.0.1"],
            "foreign_addresses": {},
            "full_member": True,
            "default_gid_index": 3,
            "gids": [
                {"index": 0, "type": "roce_v2", "gid": "fe80::1"},
                {"index": 2, "type": "roce_v1", "gid": "::ffff:127.0.0.1"},
                {"index": 3, "type": "roce_v2", "gid": "::ffff:127.0.0.1"},
            ],
        }
    ]


def test_other_kinds_of_port_are_described(survey):
    down, ib, iwarp = (device["ports"][0] for device in survey("down0,ib0,iwarp0").values())
    assert down["state"] == "IBV_PORT_DOWN"
    assert (ib["transport"], ib["lid"], ib["addresses"]) == ("infiniband", 5, [])
    assert (iwarp["transport"], iwarp["addresses"][0]) == ("iwarp", "127.0.0.1")


def test_only_the_named_devices_are_probed(survey):
    named, other = (each["ports"][0] for each in survey("fake0,fake1", probe=["fake0"]).values())
    assert "advertised" not in other
    expected = {"max_pd": 16, "active_mtu": 1024, "atomics": False, "max_inline_data": 220}
    expected |= {"rc": True, "uc": False, "raw_packet": None, "wr_api": False, "resize_cq": False}
    assert expected.items() <= named["advertised"].items()


def test_the_agent_probes_every_row_of_the_capability_sheet(survey):
    assert set(survey("fake0", probe=["*"])["fake0"]["ports"][0]["advertised"]) == set(ROWS)


def test_a_provider_that_dies_in_a_probe_stays_usable(survey):
    brittle, sound = survey("brittle0,fake0", probe=["*"]).values()
    assert (brittle["obstacle"], brittle["ports"][0]["advertised"]["ud"]) == (None, True)
    assert "uc" not in brittle["ports"][0]["advertised"]
    assert sound["ports"][0]["advertised"]["uc"] is False


def test_an_old_kernels_gid_table_is_read_entry_by_entry(survey):
    (port,) = survey("old0")["old0"]["ports"]
    assert [gid["index"] for gid in port["gids"]] == [0, 2, 3]
    assert (port["default_gid_index"], port["addresses"]) == (2, ["127.0.0.1"])


@pytest.mark.parametrize(
    ("name", "obstacle", "detail"),
    [
        ("denied0", "permission", "ibv_open_device: Permission denied"),
        ("crashing0", "crashed", "died by SIGABRT: fake provider: giving up"),
        ("hanging0", "crashed", "hung"),
    ],
)
def test_a_broken_device_does_not_hide_the_others(survey, name, obstacle, detail):
    devices = survey(f"fake0,{name},fake1", deadline=1 if name == "hanging0" else 30)
    obstacles = {name: device["obstacle"] for name, device in devices.items()}
    assert obstacles == {"fake0": None, name: obstacle, "fake1": None}
    assert detail in devices[name]["detail"]


def test_a_device_that_only_the_kernel_lists_has_an_obstacle(survey, kernel_root):
    hardware = kernel_root / "sys/class/infiniband/nic0/device"
    hardware.mkdir(parents=True)
    (hardware / "driver").symlink_to("../drivers/nic_core")
    device = survey("")["nic0"]
    assert (device["obstacle"], device["driver"]) == ("no_uverbs", "nic_core")


def test_a_driver_may_state_its_version(survey, kernel_root):
    hardware = kernel_root / "sys/class/infiniband/fake0/device"
    hardware.mkdir(parents=True)
    (hardware / "driver").symlink_to("../drivers/nic_core")
    (kernel_root / "sys/module/nic_core").mkdir(parents=True)
    (kernel_root / "sys/module/nic_core/version").write_text("24.10-1\n")
    assert [each["driver_version"] for each in survey("fake0,fake1").values()] == ["24.10-1", None]


def test_hardware_has_a_bus_address(survey, kernel_root):
    (kernel_root / "sys/devices/0000:03:00.0").mkdir(parents=True)
    (kernel_root / "sys/class/infiniband/fake0").mkdir(parents=True)
    (kernel_root / "sys/class/infiniband/fake0/device").symlink_to("../../../devices/0000:03:00.0")
    addresses = [device["bus_address"] for device in survey("fake0,fake1").values()]
    assert addresses == ["0000:03:00.0", None]
