"""The process that the API server calls: the router for new pods, and the binder for their binds.

Both come in at `webhook.py`, as an AdmissionReview.

A pod goes to `router/`. There `pods.py` reads it, `router.py` gathers from memory what the cluster means to
it, and `rules.py` picks the member.

A bind goes to `binder/`. There `binder.py` passes it to the leader, whose `judge.py` has the `*_rules.py`
look for a rival in `ledger.py`. An admitted bind's room is a *reservation* until the pod watch in `cache.py`
shows it bound. A *hold* is room for a pod that waits for its victims or its volume.
"""
