"""The chart of SIDs and STARs: who flew each, and who kept to it."""
