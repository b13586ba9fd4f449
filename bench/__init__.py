"""Races between Perpend and its rivals. `bench/run` installs them and starts the races."""
