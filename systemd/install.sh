#!/bin/bash
# Installs, upgrades or removes the delaycast system service.
[ -n "${BASH_VERSION-}" ] || exec bash "$0" "$@"
set -euo pipefail

# Other users must be able to run what this installs, so neither root's umask nor a Python in root's home will do.
umask 022
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
unset PYTHONHOME PYTHONPATH

SOURCE=$(dirname "$(dirname "$(realpath "$0")")")
readonly SOURCE
readonly PREFIX=/opt/delaycast
readonly CURRENT=$PREFIX/current
readonly ETC=/etc/delaycast
readonly CONFIG=$ETC/config.toml
readonly STATE=/var/lib/delaycast
readonly PROGRAM=/usr/local/bin/delaycast
readonly UNIT=/usr/local/lib/systemd/system/delaycast.service
readonly COMPLETION=/usr/local/share/bash-completion/completions/delaycast

release=  # the folder being installed
previous= # the one that it replaces, if any
restarted=false

usage() {
    cat <<END
Usage: sudo $0 [HOST]...      install and start the service, or upgrade it
       sudo $0 --uninstall    remove it, keeping $ETC and $STATE

The hosts go into a new $CONFIG. One that exists is never changed.
END
}

fail() {
    echo "install.sh: $1" >&2
    exit "${2:-1}"
}

# A URL may hold a password or a token, so it is never repeated.
public() {
    echo "${*/*:\/\/*/URL}"
}

require_python() {
    if ! python3 -I -c 'import ensurepip' 2>/dev/null; then
        command -v apt-get >/dev/null || fail "install Python 3.11 or later with its venv module, then try again"
        echo "Installing Debian's python3-venv"
        # One unreachable source fails the update, though Debian's own lists have arrived.
        apt-get -qq update || true
        DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends python3-venv >/dev/null ||
            fail "apt-get could not install python3-venv"
    fi
    python3 -I -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
        fail "delaycast needs Python 3.11 or later, and $(command -v python3) is $(python3 --version)"
}

# A virtual environment cannot be moved, so each version is built where it will stay, beside the running one.
build() {
    echo "Installing delaycast and its dependencies into $release"
    chmod 755 "$release"
    python3 -I -m venv "$release"
    "$release/bin/pip" install --quiet --disable-pip-version-check "${SOURCE}[plot]" || fail "pip failed"
    cp "$SOURCE/systemd/delaycast.service" "$release/"
    _DELAYCAST_COMPLETE=source_bash "$release/bin/delaycast" >"$release/completion.bash"
}

check_config() {
    "$release/bin/delaycast" check --config-only --config "$1" >/dev/null
}

configure() {
    getent group delaycast >/dev/null || groupadd --system delaycast
    getent passwd delaycast >/dev/null ||
        useradd --system --gid delaycast --home-dir $STATE --shell /usr/sbin/nologin delaycast
    [[ -d $ETC ]] || mkdir $ETC
    [[ -d $ETC/secrets ]] || mkdir -m 700 $ETC/secrets
    if [[ -e $CONFIG || -L $CONFIG ]]; then
        (($# == 0)) || echo "Not adding $(public "$@"), because $CONFIG exists. List hosts there." >&2
        check_config $CONFIG || fail "mend $CONFIG, then try again"
        return
    fi
    local sample hosts
    sample=$(<"$SOURCE/systemd/config.toml")
    printf -v hosts '"%s", ' "${@:-127.0.0.1}"
    printf '%s\n' "${sample/'hosts = ["127.0.0.1"]'/"hosts = [${hosts%, }]"}" |
        install -m 600 /dev/stdin "$release/config.toml"
    (cd "$release" && check_config config.toml) || fail "give each host as an address, a DNS name or a URL" 2
    # Closed to other users, since a secret may be written into it later.
    install -m 640 -g delaycast "$release/config.toml" $CONFIG
    rm "$release/config.toml"
}

switch_to() {
    ln -sfn "$1" $CURRENT.new
    mv -T $CURRENT.new $CURRENT
    install -D -m 644 "$1/delaycast.service" $UNIT
    install -D -m 644 "$1/completion.bash" $COMPLETION
    ln -sfn $CURRENT/bin/delaycast $PROGRAM
    systemctl daemon-reload
}

restart() {
    systemctl reset-failed delaycast 2>/dev/null || true
    systemctl restart delaycast
}

start() {
    local since=$EPOCHREALTIME
    restarted=true
    restart 2>/dev/null && return
    journalctl --unit delaycast --since "@${since/,/.}" --lines 20 --output cat --no-pager >&2
    fail "the service did not start"
}

# While the folder is locked, no version migrates the store, so the previous one can still be put back.
hold_store() {
    [[ -d $STATE ]] || return 0
    exec 8<$STATE
    flock --wait 10 8 || fail "another program holds a lock on $STATE"
}

# Any command migrates the store or, if the service runs, works once that has done so.
release_store() {
    exec 8<&-
    [[ -e $STATE/delaycast.db ]] || return 0
    for _ in {1..20}; do
        [[ $($PROGRAM export --kind traffic --since 1ms --state-dir $STATE 2>&1 >/dev/null) == *'older version'* ]] || return 0
        sleep 0.5
    done
    echo "The store is not migrated yet. \`delaycast status\` says why." >&2
}

# Runs on every exit before the new version has proved itself, Ctrl-C included.
roll_back() {
    if [[ $(readlink $CURRENT) == "$release" ]]; then
        if [[ -z $previous ]]; then
            echo "delaycast is installed. Once the cause is mended: sudo systemctl restart delaycast" >&2
            return
        fi
        switch_to "$previous"
        ! $restarted || restart || echo "The previous version does not start either." >&2
    fi
    rm -rf "$release"
    [[ -z $previous ]] || echo "The previous version stays installed." >&2
}

install_or_upgrade() {
    require_python
    previous=$(readlink $CURRENT) || true
    mkdir -p $PREFIX
    release=$(mktemp -d "$PREFIX/$(date -u +%Y%m%d)-XXXX")
    trap roll_back EXIT
    build
    configure "$@"
    hold_store
    switch_to "$release"
    [[ -n $previous ]] || systemctl enable --quiet delaycast
    if [[ -z $previous || $(systemctl is-active delaycast) != inactive ]]; then
        start
    fi
    trap - EXIT
    release_store
    find $PREFIX -mindepth 1 -maxdepth 1 -type d -name '[0-9]*-????' ! -path "$release" -exec rm -rf {} +
    if $restarted; then
        cat <<END
$($PROGRAM --version) is running.
  Forecasts: delaycast status, delaycast predict HOST
  Settings:  $CONFIG, then sudo systemctl reload delaycast
  Log:       sudo journalctl -u delaycast
END
    else
        echo "$($PROGRAM --version) is installed. The service was stopped; to start it: sudo systemctl start delaycast"
    fi
}

uninstall() {
    if [[ -e $UNIT ]]; then
        systemctl disable --quiet --now delaycast
        systemctl reset-failed delaycast 2>/dev/null || true
    fi
    [[ $(readlink $PROGRAM) != "$CURRENT"/* ]] || rm $PROGRAM
    rm -rf $UNIT $COMPLETION $PREFIX
    systemctl daemon-reload
    echo "delaycast is removed. $ETC, $STATE and the user that owns the data are kept."
}

main() {
    local argument action=install_or_upgrade
    for argument; do
        case $argument in
        -h | --help) usage && exit ;;
        --uninstall)
            (($# == 1)) || fail "--uninstall takes no hosts" 2
            action=uninstall
            ;;
        -*) fail "unknown option $argument; see --help" 2 ;;
        '' | *[\"\\[:space:]]*) fail "'$(public "$argument")' is not an address or a DNS name" 2 ;;
        esac
    done
    ((EUID == 0)) || fail "this needs root: sudo $0 $(public "$@")"
    [[ -d /run/systemd/system ]] || fail "systemd is not running here; \`make run\` runs delaycast without it"
    exec 9>/run/delaycast-install.lock
    flock --nonblock 9 || fail "another install.sh is running"
    $action "$@"
}

main "$@"
