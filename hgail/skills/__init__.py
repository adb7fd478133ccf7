"""Finding skills in demonstrations, and cloning every level on them."""
