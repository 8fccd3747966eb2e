"""A pass-through on loopback that logs what a client and its server say to each other."""
