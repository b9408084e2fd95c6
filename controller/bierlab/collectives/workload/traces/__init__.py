"""Reads recorded routing: files, then records, then each layer's rows, then its tokens."""
