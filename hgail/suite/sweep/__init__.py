"""Many runs from one command: planned, checked, trained side by side, and ranked."""
