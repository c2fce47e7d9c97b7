"""What an operator does once: pause, clean up, or generate or retire a scheduler."""
