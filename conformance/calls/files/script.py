"""The repro script for a user's call. It needs torch, and their file for the call itself."""

import importlib.util
import os
from collections.abc import Iterator
from itertools import islice

from stridecheck.conformance.calls.files.catalog import seed_everything
from stridecheck.conformance.calls.files.subject import FileDriver
from stridecheck.conformance.calls.running.naming import name_of
from stridecheck.conformance.calls.writeup.script import CallScript


class FileScript(CallScript[FileDriver]):
    def _loading(self) -> Iterator[str]:
        loaded, key, seed = self._driver.loaded, self._trial.call, self._refer(seed_everything)
        yield from self._interpreting()
        yield f"sys.path[:0] = {list(dict.fromkeys(loaded.folders))!a}"
        yield f"{seed}()"
        for place in (*self._driver.imports, loaded.name):
            if place.endswith(".py"):
                util, path = self._refer(importlib.util), os.path.realpath(place)
                module = os.path.basename(path).removesuffix(".py")
                yield f"spec = {util}.spec_from_file_location({module!a}, {path!a})"
                yield f"home = sys.modules[spec.name] = {util}.module_from_spec(spec)"
                yield "spec.loader.exec_module(home)"
            else:
                yield f"home = {self._refer(importlib)}.import_module({place!a})"
        namesakes = [call for call in self._driver.calls if call.op == key.op]
        yield f"{seed}()"
        yield f"calls = (c for c in home.calls() if {self._refer(name_of)}(c[0]) == {key.op!a})"
        call = f"next({self._refer(islice)}(calls, {namesakes.index(key)}, None))"
        yield f"fn, args, kwargs = (*{call}, None)[:3]"
