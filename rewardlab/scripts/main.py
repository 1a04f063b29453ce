"""A script's functions belong to a module of this name. A process that a reward spawns imports it to unpickle them."""

import json
import os
import sys

from rewardlab.scripts.loading import load
from rewardlab.scripts.script import REQUEST_VARIABLE, Request

if request := os.getenv(REQUEST_VARIABLE):
    source, arguments, data, trainer = json.loads(request)
    sys.modules[__name__] = load(Request(source, tuple(arguments), data, trainer)).module
