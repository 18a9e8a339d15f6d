# shellcheck shell=dash disable=SC1091,SC2034
# The cards mlx5_1 and mlx5_roce_spare, with the netdevs cx2 and cx3. The cable of the first ends at
# the netdev `cable`, where the script of the wire cases listens. The spare's leads nowhere.
. /lab/card.sh
. /lab/netem.sh

here=/lab/devices/mlx5_roce spare=mlx5_roce_spare

use_card() {
    if [ "$1" = mlx5_1 ]; then number=2; else number=3; fi
    card=$1 bridge=/sys/bus/pci/devices/0000:00:1$number.0 netdev=cx$number
    address=198.18.$number.1 extra_address=198.18.$number.2 address6=2001:db8:$((number + 3))::1
}

# The kernel fills the GID table in the background, in the order in which the addresses came.
has_gids() { [ "$(grep -lsv '^[0:]*$' /sys/class/infiniband/"$card"/ports/1/gids/? | wc -l)" = "$1" ]; }

# add_card GIDS [FILE]: the file has more commands for ip(8).
add_card() {
    discover_card "$bridge" "$card"
    for found in "$bridge"/0000:??:00.0/net/*; do
        [ -d "$found" ] || give_up "The driver gave $card no netdev"
    done
    cat - ${2:+"$2"} <<END | /lab/bin/ip -batch -
link set ${found##*/} name $netdev mtu 4200
link set $netdev up
address add $address/24 dev $netdev
address add $address6/64 dev $netdev nodad
ntable change name arp_cache dev $netdev retrans 100
ntable change name ndisc_cache dev $netdev retrans 100
END
    await holds "/sys/class/net/$netdev/operstate" up
    await has_gids "$1"
}

has_rxe() { [ -d /sys/class/infiniband/rxe0 ]; }

# This runs before the snapshot, when there are no cards yet.
create() {
    /lab/bin/ip -batch - <<END
link set eth0 name cable mtu 4200 arp off promisc on addrgenmode none
link set cable alias "scripted-peer 198.18.2.3 2001:db8:5::3"
link set cable up
END
}

start() {
    use_card mlx5_1
    add_card 10 $here/network
    has_rxe || return 0
    /lab/bin/tc -batch $here/to-rxe-frames
    /lab/bin/ip -batch $here/to-rxe
    /lab/bin/ip -6 -batch $here/to-rxe6
}

reset() {
    clear_every_netem
    control_remove_spare $spare
}

destroy() {
    for name in $spare mlx5_1; do
        use_card "$name"
        unplug_card "$bridge"
    done
    unload_module mlx5_ib
    unload_module mlx5_core
}

# For netem.sh. The card's own netdev never sees RoCE, so frames are impaired on their way to rxe0.
use_device() {
    [ "$1" = mlx5_1 ] || fail "'$1' is a spare"
    has_rxe || control_link_peer
    outward=v1 inward=cable
}

control_link_peer() { cannot "the link of mlx5_1 can be impaired only with --peer rxe0"; }
control_restore() { clear_every_netem; }
control_change_address() { cannot "the spare mlx5 card is in no bond"; }

use_spare() {
    [ "$1" = $spare ] || fail "'$1' is not a spare's name"
    use_card $spare
}

control_add_spare() {
    [ ! -e /lab/names/$spare ] || cannot "the lab has only one spare mlx5 card"
    ln -s mlx5_1 /lab/names/$spare
    use_card $spare
    add_card 6
    echo "$card $address $netdev"
}

control_remove_spare() {
    use_spare "$1"
    unplug_card "$bridge"
    rm -f /lab/names/$spare
}

control_link() {
    case $2 in up | down) ;; *) fail "a link is 'up' or 'down', not '$2'" ;; esac
    use_spare "$1"
    /lab/bin/ip link set "$netdev" "$2"
}

control_add_ip() {
    use_spare "$1"
    /lab/bin/ip address add "$extra_address/24" dev "$netdev"
    echo "$extra_address"
}

control_del_ip() {
    use_spare "$1"
    /lab/bin/ip address delete "$extra_address/24" dev "$netdev"
}
