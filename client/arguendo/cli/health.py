"""`arguendo health`. Probes start it several times a minute, so it imports next to nothing."""

from pathlib import Path
from typing import Any

import click

from arguendo_core.errors import RunError
from arguendo_core.net import HEALTH_CAUSE

_HEALTH_SECONDS = 5


@click.command()
@click.argument("socket", type=click.Path(path_type=Path))
@click.option("--alive", is_flag=True, help="Ask only whether it answers, for a liveness probe.")
def health(socket: Path, alive: bool) -> None:
    """Ask a running agent or coordinator whether it is well.

    SOCKET is the health_socket of its config. A coordinator is well while it listens, and an
    agent while it is connected to the coordinator, if they can write their state. The exit status
    is then 0, and otherwise 1.

    \b
    Example:
      arguendo health /tmp/health.sock
    """
    import grpc
    from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
    from grpc_health.v1.health_pb2_grpc import HealthStub

    with grpc.insecure_channel(f"unix:{socket}", [("grpc.enable_http_proxy", 0)]) as channel:
        stub: Any = HealthStub(channel)
        try:
            reply, call = stub.Check.with_call(HealthCheckRequest(), timeout=_HEALTH_SECONDS)
        except grpc.RpcError:
            raise RunError(
                f"nothing answers at {socket}. Is the service running, with that health_socket?"
            ) from None
    if alive:
        click.echo("alive")
        return
    if cause := dict(call.trailing_metadata()).get(HEALTH_CAUSE):
        raise RunError(cause.decode(errors="replace"))
    if reply.status != HealthCheckResponse.SERVING:
        raise RunError("the service is running, but not ready or not connected. See its log.")
    click.echo("serving")
