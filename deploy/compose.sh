#!/bin/sh
# A whole study, with a container for each site. It needs only Docker and Compose.
set -eu

usage() {
    cat <<'END'
Usage: deploy/compose.sh [FILE...] [OPTIONS]

  Learn one model with a container for each FILE, or for each of the demo's three tables. Builds
  the image, makes the certificates, runs the study and stops it. The ledgers stay in volumes.
  The run has noise, at epsilon 4. Each site's lifetime budget of 10 has room for four such runs.
  The demo's public tables then start afresh. The budgets of your own tables never do.

Options, after the files:
  --target COLUMN  The column to predict. Needed with FILE.
  --out DIR        For the results.  [default: result]
  --study DIR      For the keys, configs and Compose file of FILE...  [default: arguendo-study]
  --exact          Have the sites allow exact sums, and write the model of `arguendo run`.
  --min-group K    Each site's minimum group size.  [default: 5]
  --relay          Pass a debate through the coordinator, encrypted. No site then listens on a
                   port, or has a route to another.
  --keep           Leave the containers running.
  --no-build       Use the image as it is.
  --accept-loss REASON
                   Go on although a site's ledger is gone. Its budget starts again.
  Any other option goes to `arguendo submit`, such as --epsilon, --schema or --strategy.

Environment:
  ARGUENDO_IMAGE   The image's name.  [default: arguendo]
  ARGUENDO_BASE    The image to build on.  [default: the Dockerfile's]
  ARGUENDO_MEMORY  The most memory for each container.  [default: 4g]

Examples:
  deploy/compose.sh --exact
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
out=result study='' target='' schema='' sorts='' keep='' build=yes
tables='' strategy='' prepare='' submit='' loss='' relay='' exact='' epsilon=''

while [ $# -gt 0 ] && [ "${1#-}" = "$1" ]; do
    readable "$1"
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
        --exact) exact=--exact ;;
        --relay) relay=--relay ;;
        --no-build) build='' ;;
        --out | --study | --target | --schema | --sorts | --strategy | --min-group | --epsilon | \
            --accept-loss)
            [ $# -gt 0 ] || fail "$option needs a value."
            case $option in
                --out) out=$1 ;;
                --study) study=$1 ;;
                --target) target=$1 ;;
                --accept-loss) loss=$1 ;;
                --epsilon) epsilon=$(quoted "$option" "$1") ;;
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

[ -z "$exact" ] || [ -z "$epsilon" ] ||
    fail "--exact asks for no noise, and --epsilon for noise. Choose one."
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
    docker build --tag "$image" ${ARGUENDO_BASE:+--build-arg "BASE=$ARGUENDO_BASE"} "$root" >&2
fi

hand_over() {
    [ "$1" -ef "$study/operator/$2" ] || cat "$1" >"$study/operator/$2"
}

mkdir -p "$study/operator" "$out" "$project/result"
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
eval "set -- $tables $strategy $prepare $relay $exact"
docker run --rm --network none --user "$owner" --volume "$study:/study" --entrypoint python \
    "$image" -m arguendo.deploy.compose /study "$root/deploy/services.yml" "$@"
[ "$user" = "$owner" ] || chown -R "$user" "$study/coordinator" "$study"/site-*

# Compose reads this file, so that your own Compose commands find the same study. The volumes go
# by the project's name, which therefore stays as it is when the folder is renamed.
name=$(sed -n 's/^COMPOSE_PROJECT_NAME=//p' "$project/.env" 2>/dev/null | head -n 1)
name=${name:-arguendo-$(cd "$study" && pwd -P | cksum | cut -d ' ' -f 1)}
ours='^(COMPOSE_PROJECT_NAME|ARGUENDO_(IMAGE|USER|OWNER))='
others=$(grep -Esv -e "$ours" -e '^COMPOSE_FILE=.*relay-networks' "$project/.env" || :)
if [ -n "$relay" ]; then
    folder=${study#"$project"}
    layers=docker-compose.yml:.$folder/relay-networks.yml
    [ ! -f "$project/docker-compose.override.yml" ] || layers=$layers:docker-compose.override.yml
    others="$others
COMPOSE_FILE=$layers"
fi
cat >"$project/.env" <<END
COMPOSE_PROJECT_NAME=$name
ARGUENDO_IMAGE=$image
ARGUENDO_USER=$user
ARGUENDO_OWNER=$owner
$others
END

# Docker would put an empty volume in the place of one that is gone, and the budget would restart.
lost=''
for service in $(cat "$study/ledgers" 2>/dev/null); do
    docker volume inspect "${name}_$service" >/dev/null 2>&1 || lost="$lost $service"
done
[ -z "$lost" ] || [ -n "$loss" ] || fail "a ledger is gone, with the Docker volume of:$lost.
Restore each as ${name}_SERVICE, or start its budget again with --accept-loss REASON."

finish() {
    status=$?
    # The coordinator is not told what is wrong with a site's data. Here every site is yours.
    if [ "$status" != 0 ]; then
        compose logs --no-color 2>&1 | grep -E '"level": "error"|Error: ' | sort -u >&2
        if compose logs --no-color coordinator 2>&1 | grep -q 'policy.epsilon_budget'; then
            echo "The ledgers count every run of this study. To go on, raise" \
                "policy.epsilon_budget in each $study/site-*/config.toml." >&2
        fi
    fi
    [ -n "$keep" ] || compose down >&2
    exit "$status"
}
trap finish EXIT
trap 'exit 1' INT TERM

mounts() {
    docker inspect --format '{{range .Mounts}}{{println .Destination .Source}}{{end}}' "$@"
}

start() {
    compose up --detach --force-recreate --remove-orphans >&2
    containers=$(compose ps --quiet)
    # Only the demo's tables are nobody's secret. Once its Compose file has been seen to mount any
    # other, its ledgers are guarded for good.
    if [ -n "$tables" ] || [ -f "$study/ledgers" ] ||
        mounts $containers | grep '^/data' | grep -qvF /arguendo-demo/study/data/; then
        docker volume ls --quiet | sed -n "s/^${name}_site/site/p" >"$study/ledgers"
    fi
    for container in $containers; do
        tries=0
        until docker logs "$container" 2>&1 | grep -Eq 'coordinator".*"listening"|"connected"'; do
            tries=$((tries + 1))
            restarted=$(docker inspect --format '{{if .RestartCount}}{{.Name}}{{end}}' $containers)
            [ -z "$restarted" ] || fail "a container stopped as it started:" $restarted
            [ "$tries" -lt 240 ] || fail "a container did not start."
            sleep 0.5
        done
    done
    role='{{index .Config.Labels "com.docker.compose.service"}}'
    sites=$(docker inspect --format "$role {{.Id}}" $containers | sed -n 's/^site-.* //p')
}

at_site() {
    container=$1
    shift
    docker exec "$container" arguendo "$@" --config /etc/arguendo/config.toml
}

demo_is_spent() {
    [ ! -f "$study/ledgers" ] && [ -z "$exact" ] || return 1
    eval "set -- $strategy $epsilon"
    at_site "$(echo "$sites" | head -n 1)" preflight "$@" 2>&1 | grep -q 'epsilon_budget has room'
}

start
if demo_is_spent; then
    echo "The demo's budget has no room left. Its tables are public, so it starts afresh." >&2
    compose down --volumes >&2
    start
fi

# The coordinator may remember the ledger that is gone, and the site then waits for its owner's word.
for service in $lost; do
    container=$(compose ps --quiet "$service" 2>/dev/null) && [ -n "$container" ] || continue
    docker exec "$container" arguendo health /tmp/health.sock >/dev/null 2>&1 ||
        at_site "$container" ledger --accept-loss "$loss" >&2
done

# Every site is yours, so each accepts the others' keys, and they share the noise.
for site in $sites; do
    at_site "$site" partners --accept "$(cat "$study/fingerprint")" >/dev/null
done

# The results have one path on both sides, so that the summary names the right files.
eval "set -- $(quoted --target "$target" --out "$out") $strategy $exact $epsilon $submit"
compose run --rm -T --volume "$out:$out" operator submit "$@" </dev/null
