"""The one kind of skip that CI accepts, for what `./dev test` cannot install."""

import pytest

EXCUSED = "not available here: "


def skip_unavailable(what):
    pytest.skip(EXCUSED + what)
