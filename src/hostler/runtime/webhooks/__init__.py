"""Telling endpoints what happened: their management, the outbox's courier, one attempt."""
