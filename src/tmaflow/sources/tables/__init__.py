"""Tables of any layout, as programs and people save them."""
