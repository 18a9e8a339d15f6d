# shellcheck shell=dash disable=SC2154
# Impairs a device's link. Its guest.sh defines use_device NAME, which sets the netdevs that carry
# the traffic, $outward and $inward.

control_impair() {
    use_device "$1"
    shift
    netdevs="$outward $inward"
    case $1 in
    out) netdevs=$outward && shift ;;
    in) netdevs=$inward && shift ;;
    both) shift ;;
    esac
    [ $# -gt 0 ] || fail "impair needs netem's arguments, such as: loss 5%"
    for netdev in $netdevs; do
        clear_netem "$netdev" # Changing a netem in place would keep some of its old settings.
        /lab/bin/tc qdisc add dev "$netdev" root netem "$@"
        : >"/lab/run/netem-$netdev"
    done
}

clear_netem() {
    [ -e "/lab/run/netem-$1" ] || return 0
    /lab/bin/tc qdisc delete dev "$1" root
    rm "/lab/run/netem-$1"
}

clear_every_netem() { for record in /lab/run/netem-*; do clear_netem "${record##*-}"; done; }
