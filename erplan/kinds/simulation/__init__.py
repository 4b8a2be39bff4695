"""How the methods do on simulated trials."""
