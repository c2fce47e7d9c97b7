"""How nodes are divided: who may own each, which should move, and the writes that move them.

A new node comes in at `cache/node_watch.py`, and `cache/state.py` emits `NodeChanged`. From there:

1. `controller.py` hears that. `moves.py` counts the node, and `eligibility/` asks the plugins who may own it.
2. `node/controller.py` hears `MoveChanged`, sees that the node has no owner, and queues its name.
3. `node/worker.py` reads the present state, has `decisions.py` place the node, and asks the plugins' permit.
4. `handoff/driver.py` picks the next step, and has `node/writer.py` send one conditional patch. The reply is
   a new event in the cache.

When the schedulers or the policy change, `rebalance/` sees that its `Inputs` differ from the last ones. It
asks `planning/` which nodes should move, and those go on from step 2.
"""
