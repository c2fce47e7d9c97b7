"""The annotations and labels that make up the protocol on a node."""

OWNER = "godel.bytedance.com/scheduler-name"
LAST_MOVE = "nodeshuffler.io/last-move"
PIN = "nodeshuffler.io/pin"

WRITTEN_ANNOTATIONS = (OWNER, LAST_MOVE)

PAUSED = "nodeshuffler.io/paused"  # On the leader Lease, not on a node.
