"""Having a run's claims judged, and acting on what is found."""
