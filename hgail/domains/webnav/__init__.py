"""Web navigation: reaching a target article by following links."""
