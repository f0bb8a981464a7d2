#!/bin/sh
# Start or update delaycast, InfluxDB and Grafana. Usage: deploy/up.sh [HOST]...
set -eu
cd "$(dirname "$0")"

if docker compose version >/dev/null 2>&1; then
    compose="docker compose"
elif command -v docker-compose >/dev/null; then
    compose=docker-compose
else
    echo "Docker Compose is missing. Fix, on Debian: sudo apt-get install docker.io docker-compose" >&2
    exit 1
fi

./prepare.sh "$@"
$compose build
# Compose 1 fails to recreate a container on Docker 25 and later, so there it starts afresh. The volumes stay.
case "$($compose version --short) $(docker version --format '{{.Server.Version}}')" in
1.*" "1[0-9].* | 1.*" "2[0-4].*) ;;
1.*) $compose down ;;
esac
$compose up --detach

cat <<END

Grafana:  http://$($compose port grafana 3000), as admin; the password is in $PWD/local/secrets/grafana_admin
Hosts:    $PWD/local/config/hosts.txt
Config:   $PWD/local/config/config.toml
Logs:     cd $PWD && $compose logs delaycast
Check:    cd $PWD && $compose exec delaycast delaycast check

END

# A container that was already running has not seen the new hosts. One that has just started comes to no harm,
# since process 1 ignores a signal that it has no handler for. `compose kill` would count as a stop by hand.
$compose exec -T delaycast sh -c 'kill -HUP 1 && delaycast check --config-only'
