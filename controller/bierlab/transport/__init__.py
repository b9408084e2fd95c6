"""The I/O-free endpoint that carries out a schedule reliably."""
