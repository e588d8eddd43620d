# What Arguendo's containers have in common. A Compose file extends these, and adds the mounts:
# the party's folder at /etc/arguendo, its state, a site's table, and the operator's /work/result.

x-confined: &confined
  image: ${ARGUENDO_IMAGE:-arguendo}
  user: ${ARGUENDO_USER:-10001:10001}
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  mem_limit: ${ARGUENDO_MEMORY:-4g}
  memswap_limit: ${ARGUENDO_MEMORY:-4g} # the same, so that no row is written to swap
  environment:
    # Docker may pass on the host's proxy, which cannot reach the study's network.
    http_proxy: ""
    https_proxy: ""
    # The containers share one machine's cores.
    OMP_NUM_THREADS: "1"
    OPENBLAS_NUM_THREADS: "1"

services:
  coordinator:
    <<: *confined
    command: [coordinator, --config, /etc/arguendo/config.toml]
    restart: unless-stopped

  site:
    <<: *confined
    command: [agent, --config, /etc/arguendo/config.toml]
    restart: unless-stopped

  # For one command at a time: docker compose run --rm operator sites
  operator:
    <<: *confined
    user: ${ARGUENDO_OWNER:-10001:10001}
    entrypoint: [sh, -c, 'exec arguendo "$$@" --config /etc/arguendo/config.toml', arguendo]
    command: [sites]
    working_dir: /work
    healthcheck: {disable: true}
