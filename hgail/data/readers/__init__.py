"""One reader for each layout of demonstrations. `hgail.data.loader` chooses among them."""
