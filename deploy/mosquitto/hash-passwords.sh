#!/bin/sh
# Usage: hash-passwords.sh SECRETS_FOLDER PASSWORD_FILE
# Each file mqtt_<user> in the folder becomes a login.
set -eu
umask 077

for secret in "$1"/mqtt_*; do
    password=$(cat "$secret")
    printf '%s:%s\n' "${secret##*/mqtt_}" "${password:?$secret is empty}"
done >"$2"
mosquitto_passwd -U "$2"
