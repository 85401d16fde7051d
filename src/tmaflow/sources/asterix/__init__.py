"""CAT062 from captures, recordings and sockets."""
