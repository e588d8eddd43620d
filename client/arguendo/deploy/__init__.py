"""What a deployment's owners and operators use."""
