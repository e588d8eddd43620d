PYTHON ?= python3
BIN := .venv/bin
PROTOC := .cache/protoc
PROTO_OUT ?= core

.PHONY: data demo compose test test-containers test-slow simulate truth lint proto

demo: .venv/.installed
	$(BIN)/arguendo demo

# For exact sums: make compose ARGS=--exact
compose:
	deploy/compose.sh $(ARGS)

data: .venv/.installed
	PYTHONPATH=tools $(BIN)/python -m public_data "$${ARGUENDO_DATA:-data}"

test: .venv/.dev $(PROTOC)/.installed
	$(BIN)/pytest -n 2 --dist loadfile

test-containers: .venv/.dev
	$(BIN)/pytest -m 'containers and not slow' --timeout 1200 tests/containers

test-slow: .venv/.dev
	$(BIN)/pytest -m slow --timeout 1200

simulate: .venv/.dev
	ARGUENDO_SCHEDULES=0:1000 $(BIN)/pytest -s --timeout 0 tests/services/test_simulation.py

# For a part of it: make truth ARGS="--trial 'named*' --shape 'time/*' --draws 500"
truth: .venv/.dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 PYTHONPATH=tests $(BIN)/python -m truth $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Only the files with services get gRPC code.
proto: $(PROTOC)/.installed
	PATH="$(abspath $(PROTOC))/bin:$$PATH" $(PROTOC)/bin/python -m grpc_tools.protoc -Iproto \
		--python_out=$(PROTO_OUT) --mypy_out=quiet:$(PROTO_OUT) proto/arguendo_core/wire/v1/*.proto
	PATH="$(abspath $(PROTOC))/bin:$$PATH" $(PROTOC)/bin/python -m grpc_tools.protoc -Iproto \
		--grpc_python_out=$(PROTO_OUT) --mypy_grpc_out=quiet:$(PROTO_OUT) \
		$(addprefix proto/arguendo_core/wire/v1/,control.proto membership.proto transport.proto)

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/.installed

# Generated code needs a runtime at least as new as its generator, so the generator is pinned to
# the floors in pyproject.toml and kept in an environment of its own.
$(PROTOC)/.installed:
	$(PYTHON) -m venv $(PROTOC)
	$(PROTOC)/bin/pip install --quiet grpcio-tools==1.66.2 mypy-protobuf==3.6.0
	touch $@
