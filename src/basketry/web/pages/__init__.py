"""The pages. Each is a function from a shop and the address's parameters to what its template shows."""
