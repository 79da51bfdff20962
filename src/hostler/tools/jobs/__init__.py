"""Background jobs that outlive a turn and wake the agent when they end."""
