"""Web forms: MiniWoB++ in a real browser, learned by workflow-guided exploration."""
