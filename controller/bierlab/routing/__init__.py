"""Pure functions from a graph to BIFTs, trees and backup paths."""
