#!/bin/sh
# Make whatever compose.yaml needs and does not yet have, and add any hosts given to the hosts file.
set -eu
cd "$(dirname "$0")"

for host in "$@"; do
    case $host in
    *://*[[:space:]]*)
        echo "A URL may hold no space. Usage: deploy/up.sh [HOST]..." >&2
        exit 2
        ;;
    tcp://?* | dns://?* | http://?* | https://?*) ;;
    *://* | *@*)
        echo "A URL begins with tcp://, dns://, http:// or https://. Usage: deploy/up.sh [HOST]..." >&2
        exit 2
        ;;
    "" | -* | *[!A-Za-z0-9_.:%-]*)
        echo "'$host' is not an address or a host name. Usage: deploy/up.sh [HOST]..." >&2
        exit 2
        ;;
    esac
done

# Each container reads its mounts as a user of its own, so the files are readable by all.
# What keeps this machine's other users out is the folder above them.
umask 022
install -d -m 700 local
mkdir -p local/config local/secrets
chmod -R a+rX grafana influxdb 2>/dev/null || echo "Could not make deploy/grafana and deploy/influxdb readable." >&2

for name in grafana_admin grafana_key influxdb_admin influxdb_reader influxdb_writer; do
    [ -s "local/secrets/$name" ] || od -An -N24 -tx1 /dev/urandom | tr -d ' \n' >"local/secrets/$name"
done

[ -e .env ] || cat >.env <<END
COMPOSE_PROJECT_NAME=delaycast
GRAFANA_PORT=${GRAFANA_PORT:-3000}
# influxdb.url in local/config/config.toml names this port too.
INFLUXDB_PORT=${INFLUXDB_PORT:-8086}
# Read only when InfluxDB first starts.
INFLUXDB_RETENTION=${INFLUXDB_RETENTION:-30d}
END

[ -e local/config/config.toml ] || cat >local/config/config.toml <<END
# Every key is in docs/configuration.md. Run deploy/up.sh after a change.
probe = "$(uname -n)"
# A container's own zone is UTC, and day-ahead forecasts follow the local week.
timezone = "$(readlink /etc/localtime | sed -n 's|.*/zoneinfo/||p' | grep . || echo UTC)"

[ping]
hosts_file = "hosts.txt"

[influxdb]
url = "http://127.0.0.1:$(sed -n 's/^INFLUXDB_PORT=//p' .env | grep . || echo 8086)"
database = "delaycast"
username = "delaycast"
password_file = "influxdb_writer"

# The container's health check asks this port.
[http]
listen = "127.0.0.1:9437"
END

hosts=local/config/hosts.txt
[ -e $hosts ] || echo "# One host a line. With none, delaycast watches 127.0.0.1." >$hosts
[ -z "$(tail -c 1 $hosts)" ] || echo >>$hosts
for host in "$@"; do
    grep -qxF -e "$host" $hosts || printf '%s\n' "$host" >>$hosts
done
