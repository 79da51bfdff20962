"""Grants, and the gateway's audit trail."""
