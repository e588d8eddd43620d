"""The agent's process: its config, its links and its threads."""
