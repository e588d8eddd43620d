# A coordinator and three sites on the demo data, with mutual TLS on every link.
#
# Start with `make compose`. It makes the tables, keys and configs in arguendo-demo/study, and
# leaves a model in result/, learned with noise. `make compose ARGS=--exact` uses exact sums.
# When the demo's budget is spent, that command deletes its ledgers and starts afresh.
# Once it has run, `docker compose up` starts the same study again.
# For your own tables, see docs/deployment.md.

services:
  coordinator:
    extends: {file: deploy/services.yml, service: coordinator}
    volumes:
      - type: bind
        source: ./arguendo-demo/study/coordinator
        target: /etc/arguendo
        read_only: true
      - coordinator:/var/lib/arguendo

  site-north:
    extends: {file: deploy/services.yml, service: site}
    volumes:
      - type: bind
        source: ./arguendo-demo/study/site-north
        target: /etc/arguendo
        read_only: true
      - type: bind
        source: ./arguendo-demo/study/data/north.csv
        target: /data/north.csv
        read_only: true
      - site-north:/var/lib/arguendo

  site-south:
    extends: {file: deploy/services.yml, service: site}
    volumes:
      - type: bind
        source: ./arguendo-demo/study/site-south
        target: /etc/arguendo
        read_only: true
      - type: bind
        source: ./arguendo-demo/study/data/south.csv
        target: /data/south.csv
        read_only: true
      - site-south:/var/lib/arguendo

  site-east:
    extends: {file: deploy/services.yml, service: site}
    volumes:
      - type: bind
        source: ./arguendo-demo/study/site-east
        target: /etc/arguendo
        read_only: true
      - type: bind
        source: ./arguendo-demo/study/data/east.csv
        target: /data/east.csv
        read_only: true
      - site-east:/var/lib/arguendo

  operator:
    extends: {file: deploy/services.yml, service: operator}
    profiles: [operator]
    volumes:
      - type: bind
        source: ./arguendo-demo/study/operator
        target: /etc/arguendo
        read_only: true
      - type: bind
        source: ./result
        target: /work/result

networks:
  default:
    internal: true # no container can reach beyond the study

volumes:
  coordinator:
  site-north:
  site-south:
  site-east:
