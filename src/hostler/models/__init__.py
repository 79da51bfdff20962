"""Model cards and the dialects that providers speak."""
