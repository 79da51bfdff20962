"""What users can do, and who runs which session."""
