"""The protobuf messages of v2."""
