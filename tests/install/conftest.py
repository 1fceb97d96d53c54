import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

DEBIAN = Path("/usr/lib/postgresql")


@pytest.fixture(scope="session")
def debian():
    """A cluster of Debian's PostgreSQL with PL/Python and pg_cron: its URL, and its `pg_ctl`."""
    suitable = [
        library.parent.parent
        for library in sorted(DEBIAN.glob("*/lib/pg_cron.so"))
        if library.with_name("plpython3.so").exists()
    ]
    if not suitable or not Path("/usr/lib/python3/dist-packages/numba").is_dir():
        pytest.skip("Debian's PostgreSQL, PL/Python, pg_cron and python3-numba are not all here")
    user = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def pg_ctl(*arguments):
            command = [suitable[-1] / "bin/pg_ctl", "--silent", "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, env={"PATH": os.defpath}, check=True)

        pg_ctl("initdb", "-o", "--username=postgres --encoding=UTF8 --auth=trust --no-sync")
        with open(f"{folder}/data/postgresql.conf", "a") as settings:
            settings.write(f"""listen_addresses = ''
                               unix_socket_directories = '{folder}'
                               shared_preload_libraries = pg_cron
                               cron.use_background_workers = on""")
        pg_ctl("start", "--log=log")
        yield f"postgresql://postgres@/postgres?host={folder}", pg_ctl
        pg_ctl("stop", "--mode=immediate")
