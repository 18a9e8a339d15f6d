# shellcheck shell=dash disable=SC1091,SC3045
# The cards mlx5_0 and mlx5_spare. Each has two ports and a switch of its own, and each
# subnet has an OpenSM. That runs on port 2, so that it keeps running when port 1 goes down.
. /lab/card.sh

# Sets the variables that describe the card and the port named by NAME[:PORT].
use_port() {
    card=${1%:*} port=1
    [ "$card" = "$1" ] || port=${1#*:}
    case $port in 1 | 2) ;; *) fail "$card has ports 1 and 2, not '$port'" ;; esac
    if [ "$card" = mlx5_0 ]; then number=0; else number=1; fi
    bridge=/sys/bus/pci/devices/0000:00:1$number.0 run=/lab/run/$card
    sysfs=/sys/class/infiniband/$card/ports/$port
    netdev=ib$((number * 2 + port - 1))
    address=198.18.$number.$port address6=2001:db8:$((number + 3))::$port
}

# Runs one of OpenSM's or infiniband-diags' programs in place of the calling subshell.
become() {
    exec unshare -m /lab/devices/mlx5/run-program "$@"
}

before_giving_up() { [ ! -e "$run/opensm.log" ] || tail -n 5 "$run/opensm.log" >&2; }

# The agent kills whatever a case leaves running, so a loop outside the agent starts OpenSM.
serve_subnet_managers() {
    while read -r guid lmc; do
        OSM_CACHE_DIR=$run OSM_TMP_DIR=$run become opensm --config /lab/devices/mlx5/opensm.conf \
            --guid "$guid" --lmc "$lmc" --Pconfig "$run/partitions" --log_file "$run/opensm.log" &
        echo $! >"$run/pid"
        wait || true
        rm "$run/pid"
    done <>"$run/start"
}

stop_subnet_manager() {
    [ -e "$run/pid" ] || return 0
    signal_subnet_manager KILL || true
    await [ ! -e "$run/pid" ]
}

signal_subnet_manager() { read -r pid <"$run/pid" && kill "-$1" "$pid"; }

# Sets $guid to that of a port of the card.
read_guid() {
    IFS=: read -r _ _ _ _ a b c d <"/sys/class/infiniband/$card/ports/$1/gids/0"
    guid=0x$a$b$c$d
}

# The files pkeys-PORT, lid-PORT and lmc hold what a case has changed.
setting() {
    value=$2
    [ ! -e "$run/$1" ] || read -r value <"$run/$1"
}

write_partitions() {
    for each in 1 2; do
        read_guid $each
        setting pkeys-$each ""
        case " $value " in *" 0x7fff "*) member=limited ;; *) member=full ;; esac
        echo "Default=0x7fff, ipoib : $guid=$member, ALL_SWITCHES=full ;"
        for pkey in $value; do
            if [ $((pkey & 0x8000)) = 0 ]; then member=limited; else member=full; fi
            [ $((pkey & 0x7fff)) = 32767 ] ||
                printf 'P%x=%#x : %s=%s ;\n' $((pkey & 0x7fff)) $((pkey & 0x7fff)) "$guid" $member
        done
    done >"$run/partitions"
}

start_subnet_manager() {
    write_partitions
    setting lmc 0
    lmc=$value
    for each in 1 2; do
        read_guid $each
        setting lid-$each $((each * 8))
        printf '%s 0x%04x 0x%04x\n\n' "$guid" "$value" $((value + (1 << lmc) - 1))
    done >"$run/guid2lid"
    echo "$guid $lmc" >"$run/start"
}

administrator_answers() { (become saquery -C "$card" -P 2 -t 200 -c) >/dev/null 2>&1; }

# IPoIB has a carrier once it has joined its broadcast group, and then the whole subnet works.
bring_up_ipoib() {
    for each in 1 2; do
        use_port "$card:$each"
        await holds "$sysfs/state" "4: ACTIVE"
    done
    for each in 1 2; do
        use_port "$card:$((3 - each))"
        read -r far_lladdr <"/sys/class/net/$netdev/address"
        far=$address far6=$address6
        use_port "$card:$each"
        cat <<END
link set $netdev addrgenmode none
address replace $address/24 dev $netdev
address replace $address6/64 dev $netdev nodad
link set $netdev up
neighbour replace $far lladdr $far_lladdr dev $netdev
neighbour replace $far6 lladdr $far_lladdr dev $netdev
ntable change name arp_cache dev $netdev retrans 100
ntable change name ndisc_cache dev $netdev retrans 100
END
        [ "$number" != 0 ] || echo "route replace $far6 dev $netdev table $((port + 2))"
        [ "$netdev" != ib0 ] || echo "route replace 233.252.0.2 dev ib0"
    done | /lab/bin/ip -batch -
    for each in 1 2; do
        use_port "$card:$each"
        await holds "/sys/class/net/$netdev/operstate" up
    done
}

# A new OpenSM reads the LIDs, and tells the ports to register with it again.
restart_subnet_manager() {
    : >"$run/changed"
    printf 'link set ib%s down\n' $((number * 2)) $((number * 2 + 1)) | /lab/bin/ip -batch -
    stop_subnet_manager
    start_subnet_manager
    await administrator_answers
    bring_up_ipoib
}

add_card() {
    discover_card "$bridge" "$card"
    start_subnet_manager
    # The ports of a card that comes back are still active from last time.
    ! holds "$sysfs/state" "4: ACTIVE" || await administrator_answers
    bring_up_ipoib
}

forget_settings() { rm -f "$run"/pkeys-? "$run"/lid-? "$run/lmc" "$run/changed"; }

enable_links() {
    for each in 1 2; do
        [ ! -e "$run/down-$each" ] || [ ! -d "$sysfs" ] || set_physical_state $each enable
    done
    rm -f "$run"/down-?
}

# OpenSM stops last, or IPoIB would wait for it to answer.
remove_card() {
    enable_links
    unplug_card "$bridge"
    stop_subnet_manager
    forget_settings
}

# This runs before the snapshot, when there are no cards yet.
create() {
    mkdir /lab/run/mlx5_0 /lab/run/mlx5_spare /lab/run/first-pkey
    echo 0xffff >/lab/run/first-pkey/0
    mkfifo /lab/run/mlx5_0/start /lab/run/mlx5_spare/start
}

start() {
    for name in mlx5_spare mlx5_0; do
        use_port $name
        serve_subnet_managers </dev/null >/dev/null 2>&1 &
    done
    add_card
    /lab/bin/ip -6 -batch /lab/devices/mlx5/network6
}

reset() {
    control_remove_spare mlx5_spare
    use_port mlx5_0
    if [ ! -e "$run/changed" ]; then
        # Partitions alone can be taken back without a restart of OpenSM, which is slow.
        for name in mlx5_0:1 mlx5_0:2; do
            [ ! -e "$run/pkeys-${name#*:}" ] || control_pkeys $name
        done
        forget_settings
        return
    fi
    enable_links
    forget_settings
    restart_subnet_manager
    rm "$run/changed"
}

destroy() {
    for name in mlx5_spare mlx5_0; do
        use_port $name
        remove_card
    done
    unload_module mlx5_ib
    unload_module mlx5_core
}

set_physical_state() { (become ibportstate -C "$card" -P "$1" -D 0 "$1" "$2") >/dev/null; }

control_link() {
    use_port "$1"
    : >"$run/changed"
    case $2 in
    down)
        : >"$run/down-$port"
        set_physical_state "$port" disable
        await holds "$sysfs/state" "1: DOWN"
        ;;
    up)
        [ ! -e "$run/down-$port" ] || set_physical_state "$port" enable
        rm -f "$run/down-$port"
        [ ! -e "$run/down-2" ] || return 0
        signal_subnet_manager HUP
        await holds "$sysfs/state" "4: ACTIVE"
        await holds "/sys/class/net/$netdev/operstate" up
        ;;
    *) fail "a link is 'up' or 'down', not '$2'" ;;
    esac
}

require_both_links() {
    for each in 1 2; do [ ! -e "$run/down-$each" ] || fail "port $each of $card is down"; done
}

has_pkeys() {
    # shellcheck disable=SC2086 # One P_Key a word.
    [ "$(cat "$sysfs"/pkeys/? "$sysfs"/pkeys/1? | grep -v '0x[08]000' | sort)" = "$(printf '%s\n' $1 | sort -u)" ]
}

control_pkeys() {
    use_port "$1"
    require_both_links
    shift
    [ $# -le 8 ] || fail "a port takes at most 8 P_Keys"
    wanted="" default=0xffff
    for pkey; do
        case $pkey in
        0x[08]000) fail "$pkey is not a valid P_Key" ;;
        0x[7f]fff) default=$pkey ;;
        0x[0-9a-f][0-9a-f][0-9a-f][0-9a-f])
            case $wanted in *"$(printf %#06x $((pkey ^ 0x8000)))"*) fail "$pkey is given twice" ;; esac
            wanted="$wanted $pkey"
            ;;
        *) fail "a P_Key is written like 0x80a1, not '$pkey'" ;;
        esac
    done
    [ "$port:$default" != 2:0x7fff ] || fail "OpenSM's port is a full member of the default partition"
    # IPoIB has to start afresh once its own partition has changed.
    [ "$default" = 0xffff ] || : >"$run/changed"
    echo "$default $wanted" >"$run/pkeys-$port"
    write_partitions
    signal_subnet_manager HUP
    await has_pkeys "$default $wanted"
}

control_lid() {
    use_port "$1"
    require_both_links
    case $2 in "" | 0* | *[!0-9]* | ?????*) fail "a LID is a number up to 9992, not '$2'" ;; esac
    [ $(($2 % 8)) = 0 ] || fail "a LID is a multiple of 8, to leave room for path bits"
    setting "lid-$((3 - port))" $(((3 - port) * 8))
    [ "$2" != "$value" ] || fail "the other port has the LID $2"
    echo "$2" >"$run/lid-$port"
    restart_subnet_manager
}

control_lmc() {
    use_port "$1"
    require_both_links
    case $2 in [0-3]) ;; *) fail "an LMC is from 0 to 3, not '$2'" ;; esac
    echo "$2" >"$run/lmc"
    restart_subnet_manager
}

control_restart_sm() {
    use_port "$1"
    require_both_links
    if [ -e "$run/changed" ]; then
        restart_subnet_manager
    else
        restart_subnet_manager
        rm "$run/changed" # A restart that has finished leaves nothing to undo.
    fi
}

control_add_spare() {
    use_port mlx5_spare
    [ ! -e /lab/names/mlx5_spare ] || cannot "the lab has only one spare mlx5 card"
    ln -s mlx5_0 /lab/names/mlx5_spare
    add_card
    use_port mlx5_spare
    echo "$card $address $netdev"
}

control_remove_spare() {
    [ "$1" = mlx5_spare ] || fail "'$1' is not a spare's name"
    [ -e /lab/names/mlx5_spare ] || return 0
    use_port mlx5_spare
    remove_card
    rm -f /lab/names/mlx5_spare
}

control_link_peer() { cannot "the model's InfiniBand links cannot be impaired"; }
control_impair() { control_link_peer; }
control_restore() { :; }
control_change_address() { cannot "an IPoIB netdev in the lab cannot change its address"; }
