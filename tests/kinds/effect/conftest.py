import pytest


@pytest.fixture
def effect(run, plan_of):
    """Runs one randomised comparison of the column `arm`, on a frame or on the file at a path."""

    def analysis(data, control, source=None, **keys):
        keys = {"treatment": "arm", "control": control, "randomized": True} | keys
        sections = {name: keys.pop(name) for name in ["multiplicity"] if name in keys}
        if hasattr(data, "suffix"):
            return run(plan_of("effect", {"path": str(data), **(source or {})}, **keys) | sections)
        return run(plan_of("effect", source, **keys) | sections, data={"trial": data})

    return analysis
