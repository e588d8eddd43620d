"""The coordinator's process: its config, its gRPC services and its store."""
