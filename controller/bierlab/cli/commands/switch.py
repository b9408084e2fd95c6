"""`bierlab switch`: the built-in switch on its own."""

import typer

app = typer.Typer()


@app.command(
    add_help_option=False,
    context_settings={"allow_extra_args": True, "ignore_unknown_options": True},
)
def switch(context: typer.Context) -> None:
    """Run the built-in switch, with the flags of simple_switch_grpc."""
    from bierlab.switch.server import main

    main(context.args)
