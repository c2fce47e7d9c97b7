"""The annotations and labels that make up the protocol on a node."""

OWNER = "godel.bytedance.com/scheduler-name"
LAST_MOVE = "nodeshuffler.io/last-move"
PIN = "nodeshuffler.io/pin"
LOAN = "nodeshuffler.io/loan"
LABEL = "nodeshuffler.io/scheduler"

HANDOFF = "nodeshuffler.io/handoff"
RESERVED = "nodeshuffler.io/reserved"
REFUSED = "nodeshuffler.io/refused"
RELEASED = "nodeshuffler.io/released"

ANSWERS = (RESERVED, REFUSED, RELEASED)  # Schedulers write these, and the controller only removes them.
WRITTEN_ANNOTATIONS = (OWNER, LAST_MOVE, HANDOFF, LOAN)
PROTOCOL_ANNOTATIONS = (*WRITTEN_ANNOTATIONS, *ANSWERS)

# On the leader Lease.
PAUSED = "nodeshuffler.io/paused"
PAUSE_NOTE = "nodeshuffler.io/pause-note"
LEADER_STATUS = "nodeshuffler.io/leader-status"

# On a pod.
ROUTED_FROM = "nodeshuffler.io/routed-from"  # The group that it named.
ROUTE_KEY = "nodeshuffler.io/route-key"
ROUTE = "nodeshuffler.io/route"  # A label. With "false" the pod is never routed.
