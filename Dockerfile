# Any Debian-based image with Python 3.11 or later, its venv module and CA certificates.
ARG BASE_IMAGE=docker.io/library/python:3.11-slim-bookworm

FROM ${BASE_IMAGE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source

# The dependencies come first, so that a change to the code does not fetch them again.
COPY pyproject.toml constraints.txt ./
# With 1, the image can pick up voice calls.
ARG CALLS=0
RUN python3 -c 'import sys, tomllib; project = tomllib.load(open("pyproject.toml", "rb"))["project"]; \
extras = project["optional-dependencies"]; calls = {"0": [], "1": extras["calls"]}.get(sys.argv[1]); \
sys.exit("CALLS must be 0 or 1.") if calls is None else \
print(*project["dependencies"], *extras["postgres"], *calls, sep="\n")' "${CALLS}" \
        > requirements.txt \
    && python3 -m venv /opt/dailiao \
    && /opt/dailiao/bin/pip install --constraint constraints.txt --requirement requirements.txt

COPY README.md ./
COPY migrations migrations
COPY bridge bridge
COPY deploy/healthcheck.py /opt/dailiao/
# The checkout's files may be readable by their owner alone.
RUN /opt/dailiao/bin/pip install --no-deps . \
    && /opt/dailiao/bin/pip uninstall --yes pip setuptools \
    && chmod a+r /opt/dailiao/healthcheck.py


FROM ${BASE_IMAGE}
# A new volume takes its owner and mode from its directory.
RUN groupadd --gid 10001 dailiao \
    && useradd --uid 10001 --gid 10001 --home-dir /data --shell /usr/sbin/nologin dailiao \
    && install --directory --owner 10001 --group 10001 --mode 700 /config /data
COPY --from=build /opt/dailiao /opt/dailiao

# These win over the config file: the store stays in the volume, and a published port reaches us.
ENV PATH=/opt/dailiao/bin:$PATH \
    DAILIAO_DATA_DIR=/data \
    DAILIAO_HTTP__LISTEN=0.0.0.0:29330
# The first that exists. Version 0.1 had one volume, with the config in it.
ENV DAILIAO_CONFIG=/config/config.yaml:/data/config.yaml
USER 10001:10001
WORKDIR /data
# The key is in /config, so that a copy of /data does not open itself.
VOLUME /config /data
EXPOSE 29330
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python3", "/opt/dailiao/healthcheck.py"]
ENTRYPOINT ["dailiao"]
CMD ["run"]
