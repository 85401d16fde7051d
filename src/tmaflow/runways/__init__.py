"""Which airfield and runway a track uses, when, and under what pressure: live or in hindsight."""
