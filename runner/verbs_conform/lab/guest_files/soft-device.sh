# shellcheck shell=dash disable=SC1091,SC2154
# What software devices on a netdev share. Their guest.sh sets $kind and $driver, and defines
# use_device NAME, which sets $peer and the netdevs that carry the traffic, $outward and $inward.
. /lab/netem.sh

# add_link NAME MAC IPV4 IPV6 makes the veth pair NAME0 and NAME1; the rest are address prefixes.
# Of two guests, each puts NAME1 on its switch, so that it can impair both directions itself.
add_link() {
    here=${lab_end-1} there=$((3 - ${lab_end-1}))
    /lab/bin/ip -batch - <<END
link add ${1}0 address 02:00:00:00:0$2:0$here mtu 4200 type veth peer name ${1}1 mtu 4200
link set ${1}1 arp off addrgenmode none
address add $3.$here/24 dev ${1}0
address add $4::$here/64 dev ${1}0 nodad
link set ${1}1 up
link set ${1}0 up
ntable change name arp_cache dev ${1}0 retrans 100
ntable change name ndisc_cache dev ${1}0 retrans 100
END
    ! cabled || /lab/bin/ip -batch - <<END
link set ${1}1 master switch
neighbour add $3.$there lladdr 02:00:00:00:0$2:0$there dev ${1}0
neighbour add $4::$there lladdr 02:00:00:00:0$2:0$there dev ${1}0
END
}

# Sets the netdev and the addresses of the spare with this name.
use_spare() {
    case $1 in *_spare[0-9]) ;; *) fail "'$1' is not a spare's name" ;; esac
    number=${1#*_spare}
    netdev=spare$number
    address=203.0.113.$((number * 16 + 1)) extra_address=203.0.113.$((number * 16 + 2))
}

# Making a bond, or its failover, queues work that empties and refills the GID table more than once.
# That queue is ordered, and a netdev's deletion waits for the work that its creation put there.
await_gid_updates() {
    printf 'link %s %s type dummy\n' add "${netdev}c" delete "${netdev}c" | /lab/bin/ip -batch -
}

# A spare sits on a bond, since the kernel reports an address change only when a bond fails over.
control_add_spare() {
    use_device "$1"
    number=0
    while [ -e "/sys/class/net/spare$number" ]; do number=$((number + 1)); done
    [ "$number" -le 9 ] || fail "there are ten spares already"
    name=${kind}_spare$number
    use_spare "$name"
    load_modules spare
    ln -s "$1" "/lab/names/$name"
    /lab/bin/ip -batch - <<END
link add $netdev mtu 4200 type bond mode active-backup fail_over_mac active
link set $netdev addrgenmode none
link add ${netdev}a master $netdev type dummy
link add ${netdev}b master $netdev type dummy
address add $address/28 dev $netdev
address add 2001:db8:10$number::1/64 dev $netdev nodad
link set $netdev up
END
    await_gid_updates
    /lab/bin/rdma link add "$name" type "$kind" netdev "$netdev"
    echo "$name $address $netdev"
}

# Also clears away a spare that was half made or half removed.
control_remove_spare() {
    use_spare "$1"
    [ ! -e "/sys/class/infiniband/$1" ] || /lab/bin/rdma link delete "$1"
    for link in "$netdev" "${netdev}a" "${netdev}b" "${netdev}c"; do
        [ ! -e "/sys/class/net/$link" ] || echo "link delete $link"
    done | /lab/bin/ip -batch -
    rm -f "/lab/names/$1"
}

control_change_address() {
    use_spare "$1"
    active=/sys/class/net/$netdev/bonding/active_slave
    read -r slave <"$active"
    if [ "$slave" = "${netdev}a" ]; then slave=${netdev}b; else slave=${netdev}a; fi
    echo "$slave" >"$active"
    await_gid_updates
}

control_link() {
    case $2 in up | down) ;; *) fail "a link is 'up' or 'down', not '$2'" ;; esac
    if cabled && [ "${1#*_spare}" = "$1" ]; then
        use_device "$1"
        netdev=$inward # The switch's port, so that the device loses only its carrier.
        : >"/lab/run/unplugged-$netdev"
    else
        use_spare "$1"
    fi
    /lab/bin/ip link set "$netdev" "$2"
}

control_link_peer() {
    use_device "$1"
    echo "$peer"
}

control_restore() {
    use_device "$1"
    clear_netem "$outward"
    clear_netem "$inward"
}

control_add_ip() {
    use_spare "$1"
    /lab/bin/ip address add "$extra_address/28" dev "$netdev"
    echo "$extra_address"
}

control_del_ip() {
    use_spare "$1"
    /lab/bin/ip address delete "$extra_address/28" dev "$netdev"
}

start() { :; }

reset() {
    clear_every_netem
    for record in /lab/run/unplugged-*; do
        [ ! -e "$record" ] || { /lab/bin/ip link set "${record##*-}" up && rm "$record"; }
    done
    for record in "/lab/names/$kind"_spare?; do
        [ ! -e "$record" ] || control_remove_spare "${record##*/}"
    done
}

destroy() {
    for device in "/sys/class/infiniband/$kind"*; do
        [ ! -e "$device" ] || echo "link delete ${device##*/}"
    done | /lab/bin/rdma -b -
    unload_module "$driver"
}
