"""What a process needs of its machine: files, SQLite and logs."""
