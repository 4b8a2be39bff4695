"""Who is about to worsen, and why."""
