"""Model averaging: the candidates, the criteria that weigh them, and the average."""
