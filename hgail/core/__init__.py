"""The mathematics that all parts share, and the compiler that runs it."""
