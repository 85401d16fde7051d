"""Who flew over where: the passes by a user's places, and the low flights over the whole map."""
