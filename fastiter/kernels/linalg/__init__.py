"""Products, small factorisations, and quadratic programmes on the simplex."""
