"""Rank 1 sleeps now and then, before a barrier or before a message to rank 0."""

import time

from mpi4py import MPI

world = MPI.COMM_WORLD
for step in range(1, 201):
    if world.rank == 1 and step % 40 == 0:
        time.sleep(0.03)
    world.Barrier()
    if world.rank == 1 and step % 40 == 20:
        time.sleep(0.03)
    if world.rank == 1:
        world.send(step, dest=0)
    elif world.rank == 0:
        assert world.recv() == step
