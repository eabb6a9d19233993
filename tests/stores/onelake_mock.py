"""As much of OneLake as a table needs: ADLS, with shortcuts and the ways in which it is known or feared to differ.

It is reached as an HTTP proxy, so that it sees which of its two endpoints is meant. Only the DFS one marks a shortcut.
"""

import re
from urllib.parse import unquote, urlsplit

from bench.mock_stores import AdlsMock, azure_fault

ENDPOINT = "http://onelake.blob.localhost"


class OneLakeMock(AdlsMock):
    start_from = "empty"
    takes_batches = False

    def __init__(self):
        super().__init__()
        self.shortcuts = {}  # the key of each, and that of its target
        self.dfs_replies = {}  # by key, in place of the true ones

    @property
    def conf(self):
        options = {"endpoint": ENDPOINT, "allow_http": True, "bearer_token": "token"}
        return {f"shoal.storage.{name}": value for name, value in options.items()}

    def url(self, key):
        return f"abfss://space@onelake.dfs.fabric.microsoft.com/{key}"

    def follow(self, key):
        """An item's type is taken in any case."""
        key = re.sub(r"^([^/]*)\.lakehouse", r"\1.Lakehouse", key, flags=re.IGNORECASE)
        for shortcut, target in self.shortcuts.items():
            if f"{key}/".startswith(f"{shortcut}/"):
                return self.follow(target + key.removeprefix(shortcut))
        return key

    def use_object(self, request, key):
        url, real = urlsplit(request.path), self.follow(key)
        is_dfs = ".dfs." in url.hostname
        if request.command == "DELETE" and real in self.folders:
            assert is_dfs and unquote(url.query) == "recursive=false", "it may delete all that the folder holds"
            assert key not in self.shortcuts, "the shortcut would be gone"
        if request.command != "HEAD" or real in self.files:
            return super().use_object(request, real)
        if is_dfs and key in self.dfs_replies:
            return self.dfs_replies[key]
        if real not in self.folders and not self.under(real):
            return azure_fault(404, "PathNotFound")
        marks = [("x-ms-resource-type", "directory"), ("x-ms-meta-hdi_isfolder", "true")]
        return 200, marks + [("x-ms-onelake-shortcut-path", "true")] * (is_dfs and key in self.shortcuts), b""

    def list_page(self, query):
        """It lists the folder that the prefix leads to, under the name that was asked for, in its own case."""
        asked = query.get("prefix", "")
        self.asked, self.real = asked.replace(".lakehouse", ".Lakehouse"), self.follow(asked)
        moved = {name: self.real + query[name].removeprefix(asked) for name in ("prefix", "startFrom") if name in query}
        return super().list_page(query | moved)

    def keys(self, query):
        ending = "/" if "delimiter" in query else ""
        return [*super().keys(query), *(key + ending for key in self.shortcuts)]

    def spell(self, key):
        return super().spell(self.asked + key.removeprefix(self.real))
