"""Weather and satellite services, and how the store is brought up to date from them."""
