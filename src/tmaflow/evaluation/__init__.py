"""How well the methods do on the user's own traffic: the tables of `tmaflow evaluate`."""
