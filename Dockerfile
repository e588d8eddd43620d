# One image for the coordinator, the agents and the operator's commands: see docs/deployment.md.

# Any image with Python 3.11 or newer, its venv module, and a shell.
ARG BASE=python:3.12-slim

# A stage of its own, so that only a change to the list installs the dependencies again.
FROM ${BASE} AS listing
LABEL arguendo.stage=build
# "postgres", to read a PostgreSQL database.
ARG EXTRAS=""
COPY pyproject.toml deploy/requirements.py /inputs/
RUN cd /inputs && python3 requirements.py "${EXTRAS}" > requirements.txt

FROM ${BASE} AS installer
LABEL arguendo.stage=build
# If the context has a wheels/ folder, every package comes from there. COPY needs one sure file.
COPY LICENSE wheels* /inputs/
RUN python3 -m venv /opt/pip \
    && python3 -m venv --without-pip /opt/arguendo \
    && printf '[global]\nno-cache-dir = true\ndisable-pip-version-check = true\n' > /etc/pip.conf \
    && if ls /inputs/*.whl > /dev/null 2>&1; then \
        printf 'no-index = true\nfind-links = /inputs\n' >> /etc/pip.conf; \
    fi

# Apart from the code, so that a change to that does not install them again.
FROM installer AS dependencies
COPY --from=listing /inputs/requirements.txt /inputs/
RUN /opt/pip/bin/pip --python /opt/arguendo install --no-compile -r /inputs/requirements.txt \
    && cd /opt/arguendo/lib/python*/site-packages \
    && find pandas pyarrow scipy sklearn matplotlib -type d -name tests -prune -exec rm -r {} +

FROM installer AS code
COPY . /source
RUN /opt/pip/bin/pip --python /opt/arguendo install --no-deps /source

FROM ${BASE}
ENV PATH=/opt/arguendo/bin:/usr/local/bin:/usr/bin:/bin HOME=/tmp
ENTRYPOINT ["arguendo"]
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s \
    CMD ["arguendo", "health", "/tmp/health.sock"]
COPY --from=dependencies /opt/arguendo /opt/arguendo
COPY --from=code /opt/arguendo /opt/arguendo
# The root is read-only at run time, so a module that is not compiled now is compiled at every
# start. A new volume takes the state folder's mode, which lets the container run as any user.
RUN python -c "import arguendo.cli.site, arguendo.deploy.joining, arguendo.deploy.compose, arguendo.deploy.control, arguendo.launch.demo, \
arguendo.deploy.preflight, arguendo.results.progress, arguendo.report, arguendo_agent.service.process, \
arguendo_coordinator.service.monitoring, arguendo_coordinator.service.process, arguendo_learners.cart, \
arguendo_core.reading.delimited, arguendo_core.reading.records" \
    && mkdir -m 1777 /var/lib/arguendo
USER 10001:10001
