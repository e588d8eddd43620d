"""A card of points, made from a full model: its conditions, their points, and its risks."""
