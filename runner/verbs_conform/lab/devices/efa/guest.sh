# shellcheck shell=dash disable=SC1091
# The cards efa_0 and efa_1, the spare. Nothing joins them.

. /lab/card.sh

bridge_of() { bridge=/sys/bus/pci/devices/0000:00:1$((8 + ${1#efa_})).0; }

# The driver gives up if a register takes 50 ms to answer, as a model on a busy host may.
add_card() {
    bridge_of "$1"
    for _ in 1 2 3 4; do
        ! (discover_card "$bridge" "$1") 2>/dev/null || return 0
        unplug_card "$bridge"
    done
    discover_card "$bridge" "$1"
}

remove_card() {
    bridge_of "$1"
    unplug_card "$bridge"
}

create() { :; }
start() { add_card efa_0; }
reset() { control_remove_spare efa_1; }

destroy() {
    remove_card efa_1
    remove_card efa_0
    unload_module efa
}

# It has neither an IP address nor a netdev.
control_add_spare() {
    [ ! -e /lab/names/efa_1 ] || cannot "the lab has only one spare EFA card"
    ln -s efa_0 /lab/names/efa_1
    add_card efa_1
    echo "efa_1 none none"
}

control_remove_spare() {
    [ "$1" = efa_1 ] || fail "'$1' is not a spare's name"
    remove_card efa_1
    rm -f /lab/names/efa_1
}

control_link() { cannot "an EFA port is always active"; }
control_link_peer() { cannot "the EFA model has no link to impair"; }
control_impair() { control_link_peer; }
control_restore() { :; }
control_change_address() { cannot "an EFA port cannot change its address"; }
control_add_ip() { control_change_address; }
control_del_ip() { control_change_address; }
