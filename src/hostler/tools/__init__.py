"""The tools that the server runs for an agent."""
