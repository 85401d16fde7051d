"""Reports to flights: assemble, screen, repair, and find each movement and its runway."""
