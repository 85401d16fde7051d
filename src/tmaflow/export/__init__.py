"""Results as files: the folder of a study, and the answers of `predict`."""
