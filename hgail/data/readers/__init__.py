"""One reader for each layout of demonstrations. `hgail.data.loading` chooses among them."""
