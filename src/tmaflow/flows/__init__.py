"""Flights to flows: OFAE, DTW, density peaks, centre lines and names."""
