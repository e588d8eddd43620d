"""The gRPC links: their settings, their security, and how messages are cut to fit."""

# The trailer in which a health check over the Unix socket is told why the service is unwell.
HEALTH_CAUSE = "arguendo-cause-bin"
