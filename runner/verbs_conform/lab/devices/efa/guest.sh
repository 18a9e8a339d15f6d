# shellcheck shell=dash
# The cards efa_0 and efa_1, the spare. Nothing joins them.

bridge_of() { bridge=/sys/bus/pci/devices/0000:00:1$((8 + ${1#efa_})).0; }

# The driver gives up if a register takes 50 ms to answer, as a model on a busy host may.
add_card() {
    bridge_of "$1"
    for _ in 1 2 3 4 5; do
        for bus in "$bridge"/pci_bus/*; do echo 1 >"$bus/rescan"; done
        [ ! -d "/sys/class/infiniband/$1" ] || return 0
        remove_card "$1"
    done
    echo "The driver did not register $1" >&2
    exit 1
}

remove_card() {
    bridge_of "$1"
    for function in "$bridge"/0000:??:00.0; do
        # The file is gone if a case that has ended had begun to remove the card.
        [ ! -e "$function/remove" ] || echo 1 >"$function/remove"
        while [ -e "$function" ]; do sleep 0.02; done
    done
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
