"""The mathematics that every part shares, and the compiler that runs it."""
