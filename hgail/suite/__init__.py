"""Work across runs: sweeps, statistics over seeds, plots and videos."""
