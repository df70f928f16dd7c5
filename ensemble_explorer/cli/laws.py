"""The command that lists the data's laws."""

from argparse import Namespace

from ..wording.laws import laws_of
from .inputs import open_model
from .replies import Reply, aligned, json_text


def laws(args: Namespace) -> Reply:
    """Each law's name, and what it says."""
    found = laws_of(open_model(args))
    if args.json:
        return Reply(json_text({"laws": found.to_dict("records")}))
    if found.empty:
        return Reply("No law was found in the data.")
    lines = aligned(found[["name", "sentence"]].to_numpy().tolist())
    return Reply("\n".join(["Advice obeys these laws. To lift one, give --lift NAME.", *lines]))
