#!/bin/sh
# `arguendo run`, with a container for each site. It needs only Docker and Compose.
set -eu

usage() {
    cat <<'END'
Usage: deploy/compose.sh [FILE...] [OPTIONS]

  Learn one model with a container for each FILE, or for each of the demo's three tables. Builds
  the image, makes the certificates, runs the study and stops it. The ledgers stay in volumes.

Options, after the files:
  --target COLUMN  The column to predict. Needed with FILE.
  --out DIR        For the results.  [default: result]
  --study DIR      For the keys, configs and Compose file of FILE...  [default: arguendo-study]
  --min-group K    Each site's minimum group size.  [default: 5]
  --keep           Leave the containers running.
  --no-build       Use the image as it is.
  Any other option goes to `arguendo submit`, such as --strategy, --schema or --holdout.

Environment:
  ARGUENDO_IMAGE   The image's name.  [default: arguendo]
  ARGUENDO_BASE    The image to build on.  [default: the Dockerfile's]

Examples:
  deploy/compose.sh --strategy radi
  deploy/compose.sh north.csv south.csv --target outcome --out result/
END
}

fail() {
    echo "Error: $*" >&2
    exit 2
}

absolute() {
    case $1 in
        /*) printf '%s\n' "$1" ;;
        *) printf '%s\n' "$PWD/${1#./}" ;;
    esac
}

readable() {
    [ -f "$1" ] && [ -r "$1" ] || fail "cannot read $1."
}

# sh has one list, so those that are built here are kept as quoted text for `eval`.
quoted() {
    for word; do printf " '%s'" "$(printf '%s\n' "$word" | sed "s/'/'\\\\''/g")"; done
}

root=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
image=${ARGUENDO_IMAGE:-arguendo}
out=result study='' target='' schema='' sorts='' extras='' keep='' build=yes
tables='' strategy='' prepare='' submit=''

while [ $# -gt 0 ] && [ "${1#-}" = "$1" ]; do
    readable "$1"
    case $1 in *.parquet | *.pq) extras=parquet ;; esac
    tables=$tables$(quoted "$(absolute "$1")")
    shift
done
while [ $# -gt 0 ]; do
    option=$1
    shift
    case $option in --*=*) set -- "${option#*=}" "$@" && option=${option%%=*} ;; esac
    case $option in
        -h | --help) usage && exit ;;
        --keep) keep=yes ;;
        --no-build) build='' ;;
        --out | --study | --target | --schema | --sorts | --strategy | --min-group)
            [ $# -gt 0 ] || fail "$option needs a value."
            case $option in
                --out) out=$1 ;;
                --study) study=$1 ;;
                --target) target=$1 ;;
                --schema) readable "$1" && schema=$1 ;;
                --sorts) readable "$1" && sorts=$1 ;;
                --strategy) strategy=$(quoted "$option" "$1") ;;
                --min-group) prepare=$prepare$(quoted "$option" "$1") ;;
            esac
            shift
            ;;
        *)
            [ ! -f "$option" ] || fail "the files come before the options, and $option does not."
            submit=$submit$(quoted "$option")
            ;;
    esac
done

if [ -n "$tables" ]; then
    [ -n "$target" ] || fail "give the column to predict with --target."
    study=$(absolute "${study:-arguendo-study}")
    project=$study
    # The study's Compose file and .env are written over, so the folder must be its own.
    [ -d "$study/operator" ] || [ -z "$(ls -A "$study" 2>/dev/null)" ] ||
        fail "$study holds other files. Choose a new folder with --study."
else
    [ -z "$study" ] || fail "--study goes with FILE..., which come before the options."
    study=$root/arguendo-demo/study project=$root target=${target:-diagnosis}
fi
out=$(absolute "$out")

docker info >/dev/null 2>&1 || fail "cannot reach Docker. Install it, start it, or ask for access."
if docker compose version >/dev/null 2>&1; then
    tool='docker compose'
elif command -v docker-compose >/dev/null; then
    tool=docker-compose
else
    fail "Docker Compose is not installed."
fi
compose() { (cd "$project" && $tool "$@"); }

# The containers run as you, so they can read your tables, and what they write is yours. For root,
# the coordinator and the sites run as the image's own user instead.
owner=$(id -u):$(id -g)
user=$owner
[ "$(id -u)" != 0 ] || user=10001:10001

if [ -n "$build" ]; then
    docker build --tag "$image" ${ARGUENDO_BASE:+--build-arg "BASE=$ARGUENDO_BASE"} \
        --build-arg "EXTRAS=$extras" "$root" >&2
fi

hand_over() {
    [ "$1" -ef "$study/operator/$2" ] || cat "$1" >"$study/operator/$2"
}

mkdir -p "$study/operator" "$out"
chmod 700 "$study"
if [ -n "$schema" ]; then
    hand_over "$schema" schema.toml
    prepare="$prepare --schema /study/operator/schema.toml"
    submit="$submit --schema /etc/arguendo/schema.toml"
fi
if [ -n "$sorts" ]; then
    hand_over "$sorts" sorts.json
    submit="$submit --sorts /etc/arguendo/sorts.json"
fi
eval "set -- $tables $strategy $prepare"
docker run --rm --network none --user "$owner" --volume "$study:/study" --entrypoint python \
    "$image" -m arguendo.deploy.compose /study "$root/deploy/services.yml" "$@"
[ "$user" = "$owner" ] || chown -R "$user" "$study/coordinator" "$study"/site-*

# Compose reads this file, so that your own Compose commands find the same study.
ours='^(COMPOSE_PROJECT_NAME|ARGUENDO_(IMAGE|USER|OWNER))='
others=$(grep -Esv "$ours" "$project/.env" || :)
cat >"$project/.env" <<END
COMPOSE_PROJECT_NAME=arguendo-$(cd "$study" && pwd -P | cksum | cut -d ' ' -f 1)
ARGUENDO_IMAGE=$image
ARGUENDO_USER=$user
ARGUENDO_OWNER=$owner
$others
END

finish() {
    status=$?
    # The coordinator is not told what is wrong with a site's data. Here every site is yours.
    if [ "$status" != 0 ]; then
        compose logs --no-color 2>&1 | grep -E '"level": "error"|Error: ' | sort -u >&2
    fi
    [ -n "$keep" ] || compose down >&2
    exit "$status"
}
trap finish EXIT
trap 'exit 1' INT TERM

compose up --detach --force-recreate --remove-orphans >&2
coordinator=$(compose ps --quiet coordinator)
tries=0
until docker exec "$coordinator" arguendo health /tmp/health.sock >/dev/null 2>&1; do
    tries=$((tries + 1))
    [ "$tries" -lt 60 ] || fail "the coordinator did not start."
    sleep 0.5
done

# The results have one path on both sides, so that the summary names the right files.
eval "set -- $(quoted --target "$target" --out "$out") $strategy $submit"
compose run --rm -T --volume "$out:$out" operator submit "$@" </dev/null
