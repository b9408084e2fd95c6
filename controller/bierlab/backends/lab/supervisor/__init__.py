"""The process that holds a lab together, and answers its clients."""
