"""Works out which Paddle release a program was written for. `choice` decides, and `deciding` says when."""
