FROM postgres:18-trixie

RUN apt-get update \
    && apt-get install --yes --no-install-recommends "postgresql-plpython3-$PG_MAJOR" python3-venv \
    && rm -rf /var/lib/apt/lists/*

# One environment serves the installer and, through PYTHONPATH, PL/Python.
COPY . /usr/src/pgomics
RUN python3 -m venv /opt/pgomics \
    && /opt/pgomics/bin/pip install --no-cache-dir /usr/src/pgomics \
    && ln -s /opt/pgomics/lib/python3.*/site-packages /opt/pgomics/packages \
    && ln -s /opt/pgomics/bin/pgomics /usr/local/bin/pgomics
ENV PYTHONPATH=/opt/pgomics/packages \
    PGOMICS_CODE_CACHE=/var/lib/postgresql/pgomics-code

# The image runs this once, when it creates the data folder.
COPY docker/install-pgomics.sh /docker-entrypoint-initdb.d/
