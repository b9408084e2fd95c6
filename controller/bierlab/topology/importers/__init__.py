"""Other tools' topology files, each translated to the data of bierlab's own format."""
