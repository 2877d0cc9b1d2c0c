"""Graph capture: eager code, watched once, becomes a Program that runs whenever its guards hold."""
