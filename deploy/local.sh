#!/usr/bin/env bash
# Starts Postgres, Redis and two Aegra workers as plain processes on loopback. Ctrl-C stops them.
#
# Usage: deploy/local.sh FOLDER
#
# FOLDER keeps the data, the logs, the secrets and Aegra's own Python environment.
# Needs uv, curl, redis-server and the Postgres server. The workers get your environment and folder.
set -euo pipefail

: "${1:?Name a folder for the data: deploy/local.sh FOLDER}"
: "${WORKER_PORTS:=2026 2027}" "${POSTGRES_PORT:=54329}" "${REDIS_PORT:=63799}"
: "${AEGRA_PYTHON:=3.12}"

deploy=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$1"
state=$(cd "$1" && pwd)
: "${AEGRA_VENV:=$state/venv}"
for debian in /usr/lib/postgresql/*/bin; do PATH=$debian:$PATH; done
for program in uv curl initdb redis-server; do
  command -v $program >/dev/null || { echo "Error: install $program first." >&2 && exit 2; }
done

postgres() (
  cd "$state/postgres"
  if ((EUID == 0)); then runuser -u postgres -- "$@"; else "$@"; fi # it refuses to run as root
)

secret() { od -An -N24 -tx1 /dev/urandom | tr -d ' \n'; }

workers=() redis=
stop() {
  trap '' INT TERM
  set +e
  for pid in ${workers[@]+"${workers[@]}"}; do kill "$pid" 2>/dev/null; done
  for pid in ${workers[@]+"${workers[@]}"}; do wait "$pid" 2>/dev/null; done
  [[ $redis ]] && kill "$redis" 2>/dev/null
  [[ ${postgres_is_ours:-} ]] && postgres pg_ctl stop --pgdata data --silent
  wait
}
trap stop EXIT
trap exit INT TERM

[[ -d $AEGRA_VENV ]] || uv venv --quiet --no-project --python "$AEGRA_PYTHON" "$AEGRA_VENV"
uv pip install --quiet --directory "$deploy/.." --python "$AEGRA_VENV" \
  --reinstall-package taskwood ".[postgres]" --requirement deploy/requirements.txt

if [[ ! -f $state/env ]]; then
  password=$(secret)
  mkdir -m 700 "$state/postgres"
  echo "$password" >"$state/postgres/password"
  ((EUID != 0)) || chown -R postgres "$state/postgres"
  postgres initdb --pgdata data --username taskwood --pwfile password --auth scram-sha-256 \
    --encoding UTF8 --locale C >"$state/postgres.log"
  (umask 077 && cat >"$state/env") <<END
export TASKWOOD_DATABASE_URL=postgresql://taskwood:$password@127.0.0.1:$POSTGRES_PORT/postgres
export TASKWOOD_API_TOKEN=$(secret)
END
fi
# shellcheck source=/dev/null
source "$state/env"
port=${TASKWOOD_DATABASE_URL##*:}
postgres pg_ctl start --pgdata data --log log --silent -o "-h 127.0.0.1 -p ${port%/*} -k '' -N 300"
postgres_is_ours=yes

# Redis holds only the queue and live events. Aegra refills the queue from Postgres.
password=$(secret)
redis-server - --bind 127.0.0.1 --port "$REDIS_PORT" --save "" --dir "$state" \
  <<<"requirepass $password" >"$state/redis.log" &
redis=$!
export REDIS_URL=redis://:$password@127.0.0.1:$REDIS_PORT/0

for port in $WORKER_PORTS; do
  HOST=127.0.0.1 PORT=$port "$AEGRA_VENV/bin/python" "$deploy/worker.py" \
    >"$state/worker-$port.log" 2>&1 &
  workers+=($!)
  echo $! >"$state/worker-$port.pid"
done
for port in $WORKER_PORTS; do
  until curl --silent --fail --noproxy '*' --output /dev/null "http://127.0.0.1:$port/ready"; do
    if ! kill -0 "$(<"$state/worker-$port.pid")" 2>/dev/null; then
      tail -n 20 "$state/worker-$port.log" >&2
      echo "Error: the worker on port $port did not start. The logs are in $state." >&2
      exit 1
    fi
    sleep 0.5
  done
  echo "A worker listens on http://127.0.0.1:$port"
done
echo "Ready. For the token and the database's URL: source $state/env"
wait
