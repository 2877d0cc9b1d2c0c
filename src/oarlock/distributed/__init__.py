"""Training in several processes: the launcher, the rendezvous, the process group and its collectives."""
