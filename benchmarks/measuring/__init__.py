"""What the subjects share: fresh clusters, meters, loads and reports."""
