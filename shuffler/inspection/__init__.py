"""What `status`, `plan`, `explain` and the page say, of a cluster or a dump. Nothing here writes."""
