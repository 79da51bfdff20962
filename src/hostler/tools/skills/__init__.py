"""Skills in a session: finding them, placing them, and showing them to the model."""
