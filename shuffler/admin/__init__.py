"""What an operator does once: pause, clean up, or generate a scheduler's manifests."""
