"""From readings to joules, and from joules to verdicts. Pure functions; no GPU."""
