import importlib
import subprocess
import sys

import pytest
from memspec_probe import integrations
from memspec_probe.core import caveats, journal
from memspec_probe.integrations.table import Integration, wrap


class Stopped(Exception):
    pass


@pytest.fixture
def imported(tmp_path, monkeypatch):
    """Imports release 2.0 of a library that has one function, under some patches."""

    def stop(reason):
        raise Stopped(reason)

    def imported(known, *patches):
        integrations.install([Integration("shelf", known, list(patches))])
        return importlib.import_module("shelf.parts")

    files = {"shelf/__init__.py": "", "shelf/parts.py": "def one(): return 1"}
    for name, text in (files | {"shelf-2.0.dist-info/METADATA": "Name: shelf\nVersion: 2.0"}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    monkeypatch.setattr(caveats, "_noted", {})
    monkeypatch.setattr(journal, "stop", stop)
    yield imported
    for name in ("shelf", "shelf.parts"):
        sys.modules.pop(name, None)


def test_a_patch_gets_the_original(imported):
    assert imported("2.0", wrap("shelf.parts:one", lambda one: one() + 1)).one() == 2
    assert not caveats.in_words(caveats.Approximate)


@pytest.mark.parametrize("target", ["shelf.parts:gone", "shelf.parts:Gone.one", "shelf.gone:one"])
def test_a_missing_name_or_module_is_told_with_what_is_lost(imported, target):
    imported("2.0", wrap(target, print, "so it goes"))
    [caveat] = caveats.in_words(caveats.Approximate)
    assert "shelf, 2.0" in caveat and "gone" in caveat.lower() and caveat.endswith("so it goes")


def test_one_that_nothing_can_do_without_ends_the_run(imported):
    with pytest.raises(Stopped, match="does not know this release of shelf"):
        imported("2.0", wrap("shelf.parts:gone", print))


@pytest.mark.parametrize(("known", "count"), [("10.0", 0), ("2.0", 1), ("1.9", 1)])
def test_only_an_older_release_may_lack_a_recent_name(imported, known, count):
    imported(known, wrap("shelf.parts:gone", print, "so it goes", is_recent=True))
    assert len(caveats.in_words(caveats.Approximate)) == count


def test_listing_them_imports_none_of_their_libraries():
    script = f"""import sys; sys.path += {sys.path!r}
from memspec_probe import integrations
packages = {{patch.module.partition('.')[0] for it in integrations.every() for patch in it.patches}}
assert 'torch' in packages and not packages & sys.modules.keys(), packages & sys.modules.keys()"""
    subprocess.run([sys.executable, "-B", "-c", script], check=True)
