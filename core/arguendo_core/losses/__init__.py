"""What a model is fitted to: one `Loss` for each kind of outcome."""
