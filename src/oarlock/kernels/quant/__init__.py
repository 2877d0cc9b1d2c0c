"""Int8 products and convolutions."""
