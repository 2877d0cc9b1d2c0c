"""The protobuf messages of saved files."""
