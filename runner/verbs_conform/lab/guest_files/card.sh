# shellcheck shell=dash disable=SC3045
# What the devices on a model of a PCI card share. Each card is behind a bridge of its own.

holds() { read -r value <"$1" && [ "$value" = "$2" ]; } 2>/dev/null

before_giving_up() { :; }

give_up() {
    before_giving_up
    echo "$1" >&2
    exit 1
}

await() {
    IFS=. read -r began _ </proc/uptime
    until "$@"; do
        IFS=. read -r now _ </proc/uptime
        [ $((now - began)) -lt 60 ] || give_up "The lab gave up waiting for: $*"
        read -r -t 0.02 _ <>/lab/run/silence || true # Unlike sleep, this starts no process.
    done
}

# discover_card BRIDGE NAME. The kernel numbers devices as they come, so this one may be renamed.
discover_card() {
    for bus in "$1"/pci_bus/*; do echo 1 >"$bus/rescan"; done
    for found in "$1"/0000:??:00.0/infiniband/*; do
        [ -d "$found" ] || give_up "The driver did not register $2"
        [ "${found##*/}" = "$2" ] || /lab/bin/rdma dev set "${found##*/}" name "$2"
    done
}

unplug_card() {
    for function in "$1"/0000:??:00.0; do
        # The file is gone if a case that has ended had begun to remove the card.
        [ ! -e "$function/remove" ] || echo 1 >"$function/remove"
        await [ ! -e "$function" ]
    done
}
