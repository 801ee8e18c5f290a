"""The peers' side of users' whole jobs."""
