"""What the cameras show: eyes close up, or a face. All that a live session does differently for the two is here."""
