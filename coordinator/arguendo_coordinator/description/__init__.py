"""The coordinator's part in describing a study, and in checking it for faults."""
