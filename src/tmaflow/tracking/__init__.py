"""Reports to flights and events, from the past alone. Every command reads traffic this way."""
