"""The frame around the views: the header, the tabs and the address bar."""
