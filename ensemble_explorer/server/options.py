"""The command-line options that our commands share with ``panel serve --args``."""

from argparse import ArgumentParser, Namespace

from .table_options import add_table_arguments, add_training_arguments


def add_catalogue_arguments(parser: ArgumentParser) -> None:
    """What to serve."""
    add = parser.add_argument
    add(
        "models",
        nargs="*",
        metavar="MODEL",
        help="model files, which open together, or folders of models to choose from",
    )
    add("--data", metavar="FILE", help="a table of real rows: CSV, Excel or Parquet")
    add("--target", metavar="COLUMN", help="the outcome; without a model, one is trained for it")
    add("--description", metavar="FILE", help="a TOML file of display names, units and ranges")
    add("--allow-pickle", action="store_true", help="open pickled models, which can run any code")
    add("--scheduler", metavar="ADDRESS", help="run searches on this Dask cluster")
    add("--time-limit", type=float, metavar="S", help="for each search (default: 60)")
    add(
        "--upload-limit",
        type=float,
        default=200,
        metavar="MB",
        help="for each uploaded file; 0 turns uploads off (default: %(default)s)",
    )
    add_store_arguments(parser)
    add_training_arguments(parser)
    add_table_arguments(parser)


def add_store_arguments(parser: ArgumentParser) -> None:
    """Where visitors' uploads are kept, how much of them and for how long."""
    add = parser.add_argument_group("keeping uploads").add_argument
    add("--store", metavar="FOLDER", help="for uploads and logins (default: in your data folder)")
    for option, default, unit, meaning in (
        ("--keep-days", 30, "N", "after an upload was last opened"),
        ("--visitor-limit", 1_000, "MB", "for all of one visitor's uploads"),
        ("--store-limit", 10_000, "MB", "for all visitors' uploads"),
    ):
        meaning += " (default: %(default)s)"
        add(option, type=float, default=default, metavar=unit, help=meaning)


def add_listening_arguments(parser: ArgumentParser) -> None:
    """Where to listen, and who may come in."""
    parser.add_argument("--port", type=int, metavar="N", help="default: 5006, or any free one")
    parser.add_argument("--no-show", action="store_true", help="do not open a browser")
    add = parser.add_argument_group("serving a team").add_argument
    add("--address", default="127.0.0.1", help="where to listen (default: this machine only)")
    add(
        "--allow-websocket-origin",
        action="append",
        default=[],
        metavar="HOST[:PORT]",
        help="the name under which visitors reach the server",
    )
    add("--prefix", default="", metavar="PATH", help="serve under this path, such as /explorer")
    add("--num-procs", type=int, default=1, metavar="N", help="server processes (default: 1)")
    add("--basic-auth", metavar="FILE", help="a JSON file of user names and passwords")
    add(
        "--oauth-provider", metavar="NAME", help="one of Panel's, set up by PANEL_OAUTH_* variables"
    )
    add("--login-hours", type=float, metavar="H", help="how long a login lasts (default: 24)")
    add("--no-login", action="store_true", help="let in anyone who can reach the address")


def catalogue_defaults() -> Namespace:
    """The catalogue's options when none is given."""
    parser = ArgumentParser()
    add_catalogue_arguments(parser)
    return parser.parse_args([])
