"""What moves bytes and time: the Mininet lab, virtual time and the flow model."""
