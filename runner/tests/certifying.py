"""A small profile for the bench's cases, and ways to certify and to tamper with the bundle."""

import json
import subprocess
from pathlib import Path

import tomlkit
from bench import device, entry

from verbs_conform.certification import archive, bundle

SEND, POLL, DATAGRAM, ANSWER = "verbs/send[rc]", "verbs/poll", "ud/send", "ud/answer"
ACCEPT, LIST = "cm/accept", "library/list"
SETS = {
    "core": {"role": "core", "cases": [SEND, "old/poll"], "essential": [SEND]},
    "ud": {"role": "optional", "cases": [DATAGRAM, ANSWER]},
    "cm": {"role": "optional", "cases": [ACCEPT], "needs_address": True},
    "library": {"role": "library", "cases": [LIST]},
}
WAIVER = (Path(__file__).parent / "samples/waivers-format-1.toml").read_text()


class Certifier:
    def __init__(self, bench):
        self.bench = bench
        self.bundle = bench.folder / "acme.tar.gz"
        self.profile = bench.folder / "own"
        self.profile.mkdir()
        for name, members in SETS.items():
            document = {"format": 1, "title": name, "transports": ["roce"], **members}
            (self.profile / f"{name}.toml").write_text(tomlkit.dumps(document))
        bench.devices = [device("acme0", vendor_id=0x02C9)]
        bench.catalogue = [entry(name) for name in (SEND, DATAGRAM, ANSWER, ACCEPT, LIST)]
        bench.catalogue += [entry(POLL, former_ids=["old/poll"]), entry("verbs/unlisted")]

    def certify(self, *flags):
        names = ["--vendor", "Acme", "--product", "NIC", "--profile", self.profile]
        return self.bench.command("certify", *names, "--out", self.bundle, *flags)

    def verify(self, *flags):
        return self.bench.command("verify", self.bundle, "--profile", self.profile, *flags)

    def waivers(self, text=WAIVER, encoding="utf-8"):
        path = self.bench.folder / "waivers.toml"
        path.write_bytes(text.encode(encoding))
        return "--waivers", path

    def key(self, name):
        """A new key, and a list of signers that allows it."""
        key, signers = self.bench.folder / f"{name}_key", self.bench.folder / f"{name}.signers"
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
        line = f"\ufeff{name}@example.com {key.with_suffix('.pub').read_text().strip()}\r\n"
        signers.write_bytes(line.encode())
        return key, signers

    def files(self):
        return archive.unpack(self.bundle)

    def certificate(self):
        return json.loads(self.files()["certificate.json"])

    def edit(self, name, change, checksums=True):
        files = self.files()
        before, files[name] = files.get(name), change(files.get(name))
        assert files[name] != before
        if checksums:
            files[bundle.MANIFEST_FILE] = bundle.manifest_of(files)
        self.bundle.write_bytes(archive.pack(files, 0))
