"""Tables, their columns, and what the sites agree that those mean."""
