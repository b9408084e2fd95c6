"""Each module here has a Typer `app`, and imports heavy packages inside its commands."""
