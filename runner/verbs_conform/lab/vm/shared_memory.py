"""A PCI device of the guest whose memory is a file of the host, so that it outlives the guest."""

import os
import tempfile
from pathlib import Path

SUFFIX = ".counters"
GUEST_PATH = "/sys/bus/pci/devices/0000:00:0f.0/resource2"

# master=on allows a snapshot.
DEVICE_ARGUMENTS = ("-device", "ivshmem-plain,memdev=counters,master=on,addr=f")


def backend_arguments(console_log: Path, size: int) -> list[str]:
    """Makes a new file beside the log, for one start of a guest."""
    descriptor, name = tempfile.mkstemp(SUFFIX, f"{console_log.stem}.", console_log.parent)
    os.close(descriptor)
    path = name.replace(",", ",,")
    return ["-object", f"memory-backend-file,id=counters,mem-path={path},size={size},share=on"]
