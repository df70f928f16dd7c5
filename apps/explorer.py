"""panel serve apps/explorer.py --args [MODEL or FOLDER ...] [--data FILE] [--target COLUMN]"""

from ensemble_explorer.server.site import TITLE, app

app().servable(title=TITLE)
