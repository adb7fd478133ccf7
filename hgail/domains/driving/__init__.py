"""Driver models learned from recorded traffic. Units are metres, seconds and radians."""
