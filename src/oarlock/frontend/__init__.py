"""What the API trees share: `paddle.fluid`, `paddle.v2` and Paddle 2 are thin layers of names over this package."""
