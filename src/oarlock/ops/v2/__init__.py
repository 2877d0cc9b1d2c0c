"""The operators that only `paddle.v2` needs."""
