"""Who belongs to a study: its CA, its invitations, and the services that give certificates."""
