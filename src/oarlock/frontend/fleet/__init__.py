"""What the collective fleets of 1.x and 2.x share."""
