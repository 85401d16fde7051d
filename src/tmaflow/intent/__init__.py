"""From what is known of a flight so far to how it goes on: attributes, inference, forecast."""
