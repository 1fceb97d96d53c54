"""Makes the code stored in the database importable. Runs before any other pgomics code."""

import importlib.util
import json
import os
import shutil
import sys
from importlib.machinery import ModuleSpec

import plpy


def code_folder() -> str:
    # A backend's working folder is the data directory, where base backups skip this prefix.
    return os.environ.get("PGOMICS_CODE_CACHE") or os.path.abspath("pgsql_tmp_pgomics")


class StoredPackages:
    """Finds each package in the folder named by its hash."""

    def __init__(self) -> None:
        self.folders = {}
        for package in plpy.execute("SELECT name, digest FROM omics_internal.package"):
            folder = os.path.join(code_folder(), f"{package['name']}-{package['digest']}")
            if not os.path.isdir(folder):
                unpack(package["name"], folder)
            self.folders[package["name"]] = folder

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self.folders:
            return None
        return importlib.util.spec_from_file_location(
            name, os.path.join(self.folders[name], "__init__.py")
        )


def unpack(package: str, folder: str) -> None:
    read = plpy.prepare("SELECT files FROM omics_internal.package WHERE name = $1", ["text"])
    draft = f"{folder}.{os.urandom(8).hex()}"
    os.makedirs(draft)
    try:
        for name, source in json.loads(read.execute([package])[0]["files"]).items():
            with open(os.path.join(draft, name), "w", encoding="utf-8") as file:
                file.write(source)
                file.flush()
                os.fsync(file.fileno())
        os.rename(draft, folder)
    except OSError:
        shutil.rmtree(draft)
        if not os.path.isdir(folder):  # Otherwise another backend was first.
            raise


def load_release() -> None:
    """Use the installed release, in place of any that this backend ran before an upgrade."""
    # BLAS threads made on import would receive PostgreSQL's signals. Workers makes them later.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    others = [f for f in sys.meta_path if type(f).__name__ != StoredPackages.__name__]
    sys.meta_path[:] = [StoredPackages(), *others]
    for name in [name for name in sys.modules if name.partition(".")[0] == "pgomics"]:
        del sys.modules[name]
