"""What the group and transaction coordinators share.

Each keeps its state in a compacted, replicated topic. An id hashes to one of its partitions, and
whichever broker leads that partition replays it and coordinates that id. So a coordinator fails
over just as any leader does.
"""
