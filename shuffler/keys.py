"""The annotations and labels that make up the protocol on a node."""

OWNER = "godel.bytedance.com/scheduler-name"
LAST_MOVE = "nodeshuffler.io/last-move"
