"""Learning from surveys, and measuring what was learnt."""
