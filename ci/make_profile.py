"""Writes a release of the certification profile from a build's catalogue."""

import argparse
import json
import sys
from pathlib import Path
from typing import NamedTuple, Optional

import tomlkit
from generated_page import ROOT

sys.path.insert(0, str(ROOT / "runner"))
sys.path.insert(0, str(ROOT / "reports"))

from verbs_conform.catalogue.suite import Entry
from verbs_conform.certification import profiles
from verbs_conform.certification.profiles import CaseSet, Profile
from verbs_conform.support.toml_strings import quoted
from verbs_conform_reports.case_ids import requirement_of
from verbs_conform_reports.certificate import Role
from verbs_conform_reports.model import TRANSPORT_NAMES

TRANSPORT_NEEDS = {
    "infiniband": {"infiniband"},
    "roce": {"roce"},
    "iwarp": {"iwarp"},
    "ib_or_roce": {"infiniband", "roce"},
    "ib_states": {"infiniband", "roce"},
}
WIRE_TRANSPORTS = ("roce", "iwarp")
# What every device has, and what only says how a case is run.
CORE_NEEDS = "rc rdma_read killable_peer one_process fresh_process exclusive_device"
# Part of InfiniBand and RoCE, and an extension of iWARP.
IMMEDIATE_NEEDS = {"send_immediate", "write_immediate"}
# What a host does not supply by default. A function's name stands for a library that has it.
HOST_NEEDS = (
    "lab root multicast unreachable_address impaired_link locked_memory raw_packet "
    "looped_frames looped_unicast dmabuf ibv_ rdma_write_cm_event rdma_resolve_addrinfo repoll_ "
    "af_ib initial_namespace several_lids several_levels"
)
# Id fragments of cases that discover only at run time that the host lacks something.
HOST_BOUND_IDS = (
    *("huge_page", "[ipv6", "verbs/device/startup/", "verbs/device/exact_limits/"),
    *("semantics/reliability/budgets/", "cm/rsocket/preload/"),
    *("/flush_operation/", "/data_in_order/the_capabilities_agree"),
)
# A device could fail these too, so they have no `library` tag; but a library's bug fails them all.
LIBRARY_IDS = (
    "cm/rsocket/connect/each_of_several_listeners_answers",
    "verbs/features/parent_domains/it_takes_a_window",
)
UNCOUNTED_TAGS = {"provisional", "disruptive", "soak"}
# A device on which one of these is unsupported lacks RC, Send, Write, Read or a basic object.
ESSENTIAL = (
    "verbs/device/open/a_context_opens_and_closes",
    "verbs/device/query/every_field_is_filled_in",
    "verbs/pd/allocate/a_pd_comes_and_goes",
    "verbs/cq/create/has_at_least_the_entries_asked_for",
    "verbs/mr/register/the_region_describes_the_request",
    "semantics/transfer/send/fills_a_receive_of_its_own_size",
    "semantics/protection/region_rights/a_missing_right_denies_the_operation",
)


class Feature(NamedTuple):
    name: str
    title: str
    needs: str
    needs_address: bool = False


# A case goes to the first feature that has one of its needs. A need matches by its beginning.
FEATURES = (
    Feature("rsockets", "rsockets", "stream_rsockets", needs_address=True),
    Feature("cm", "Connection manager", "connection_manager datagram_service", needs_address=True),
    Feature("odp", "On-demand paging", "odp implicit_odp prefetch"),
    Feature("extended", "Extended APIs", "wr_api extended_cq"),
    Feature("windows", "Memory windows", "type1_windows type2_windows windows send_invalidate"),
    Feature("atomics", "Atomics", "atomics"),
    Feature("srq", "Shared receive queues", "srq"),
    Feature("uc", "Unreliable connections", "uc"),
    Feature("ud", "Unreliable datagrams", "ud"),
    Feature(
        "other",
        "Other optional features",
        "inline_data resize_cq eight_reads scattering_read sqd partitions IBV_DEVICE_ "
        "device_memory timestamps parent_domains thread_domains tag_matching import rss "
        "work_queues null_mr cq_moderation local_routes second_port history_",
    ),
)


def among(need: str, known: str) -> bool:
    return need.startswith(tuple(known.split()))


def counts_by_default(entry: Entry) -> bool:
    return (
        entry["level"] == "must"
        and UNCOUNTED_TAGS.isdisjoint(entry["tags"])
        and not any(among(need, HOST_NEEDS) for need in entry["needs"])
        and not any(part in entry["id"] for part in HOST_BOUND_IDS)
    )


def set_of(entry: Entry, transport: str) -> Optional[str]:
    needs = set(entry["needs"])
    if any(transport not in TRANSPORT_NEEDS.get(need, TRANSPORT_NAMES) for need in needs):
        return None
    if "scripted_peer" in needs:
        return f"wire-{transport}" if transport in WIRE_TRANSPORTS else None
    optional = needs - set(TRANSPORT_NEEDS) - set(CORE_NEEDS.split()) - IMMEDIATE_NEEDS
    for need in optional:
        if not any(among(need, feature.needs) for feature in FEATURES):
            sys.exit(f"{entry['id']} needs {need}: add it to HOST_NEEDS or FEATURES in {__file__}")
    if "library" in entry["tags"] or entry["id"] in LIBRARY_IDS:
        return "library"
    for feature in FEATURES:
        if any(among(need, feature.needs) for need in optional):
            return feature.name
    if transport == "iwarp" and needs & IMMEDIATE_NEEDS:
        return "immediate"
    return f"core-{transport}"


def make_profile(name: str, catalogue: list[Entry]) -> Profile:
    everywhere = list(TRANSPORT_NAMES)
    sets = [
        *(
            CaseSet(f"core-{t}", f"{TRANSPORT_NAMES[t]} core", Role.CORE, [t], [])
            for t in TRANSPORT_NAMES
        ),
        *(
            CaseSet(f.name, f.title, Role.OPTIONAL, everywhere, [], needs_address=f.needs_address)
            for f in FEATURES
        ),
        CaseSet("immediate", "Immediate data on iWARP", Role.OPTIONAL, ["iwarp"], []),
        *(
            CaseSet(
                f"wire-{t}",
                f"{TRANSPORT_NAMES[t]} on the wire",
                Role.OPTIONAL,
                [t],
                [],
                needs_address=True,
            )
            for t in WIRE_TRANSPORTS
        ),
        CaseSet("library", "libibverbs and librdmacm", Role.LIBRARY, everywhere, []),
    ]
    members: dict[Optional[str], set[str]] = {}
    for entry in filter(counts_by_default, catalogue):
        for transport in TRANSPORT_NAMES:
            members.setdefault(set_of(entry, transport), set()).add(entry["id"])
    for each in sets:
        each.cases = sorted(members.get(each.name, ()))
        if each.role is Role.CORE:
            each.essential = [case for case in each.cases if requirement_of(case) in ESSENTIAL]
            if lost := set(ESSENTIAL) - {requirement_of(case) for case in each.essential}:
                sys.exit(f"{each.name} lacks the essential case {min(lost)}")
    return Profile(name, [each for each in sets if each.cases])


def as_toml(case_set: CaseSet) -> str:
    document = tomlkit.document()
    document.add(tomlkit.comment("Made by ci/make_profile.py. A released profile never changes."))
    members = {"format": profiles.FORMAT, **vars(case_set), "role": case_set.role.value}
    for key, value in members.items():
        if value and key not in ("name", "cases", "essential"):
            document[key] = value
    # tomlkit takes quadratic time over a long array.
    lists = "".join(
        f"{key} = [\n" + "".join(f"{quoted(name)},\n" for name in names) + "]\n"
        for key, names in {"essential": case_set.essential, "cases": case_set.cases}.items()
        if names
    )
    return tomlkit.dumps(document) + lists


def release(profile: Profile, force: bool) -> None:
    index = profiles.releases()
    if index.get(profile.name, profile.sha256) != profile.sha256 and not force:
        sys.exit(
            f"profile {profile.name} is released, and this would change it. Give a new name; "
            "--force is for a profile that nobody has certified against"
        )
    folder = profiles.FOLDER / profile.name
    folder.mkdir(parents=True, exist_ok=True)
    for stale in folder.glob("*.toml"):
        stale.unlink()
    for each in profile.sets:
        (folder / f"{each.name}.toml").write_text(as_toml(each))
    heading = "# The SHA-256 of each released profile, oldest first.\n"
    index[profile.name] = profile.sha256
    (profiles.FOLDER / profiles.INDEX).write_text(heading + tomlkit.dumps(index))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="the release, such as 2; it becomes the default")
    parser.add_argument(
        "--catalogue", type=Path, default=ROOT / "build/lib/verbs-conform/catalogue.json"
    )
    parser.add_argument("--force", action="store_true", help="change a released profile")
    flags = parser.parse_args()
    profile = make_profile(flags.name, json.loads(flags.catalogue.read_text()))
    release(profile, flags.force)
    print(", ".join(f"{each.name} {len(each.cases)}" for each in profile.sets))


if __name__ == "__main__":
    main()
