"""Deployments: their definitions, one run, and the scheduler that fires runs when due."""
