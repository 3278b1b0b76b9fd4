#!/usr/bin/env bash
# Checks the systemd unit and the Compose file. Needs neither a running systemd nor Docker.
set -euo pipefail
cd "$(dirname "$0")"

compose_home=$PWD/../.servers/compose
PATH=$compose_home/bin:$PATH
command -v docker-compose >/dev/null ||
    micromamba create --quiet --yes --prefix "$compose_home" --channel conda-forge docker-compose
command -v systemd-analyze >/dev/null ||
    { apt-get update -qq && apt-get install -qq --yes --no-install-recommends systemd; }

scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

# The checker wants the program to exist. Without --recursive-errors, a misspelt key passes.
sed 's|^ExecStart=/opt/tbm-monitor/bin/tbm-monitor |ExecStart=/bin/true |' \
    systemd/tbm-monitor.service >"$scratch/tbm-monitor.service"
systemd-analyze verify --recursive-errors=no "$scratch/tbm-monitor.service"
docker-compose --file compose.yaml config --quiet
echo "The unit and the Compose file pass."
