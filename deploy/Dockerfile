# Build from the top of the repository: docker build -f deploy/Dockerfile -t delaycast .
FROM python:3.12-slim-bookworm

# A file capability takes a real interpreter rather than the usual link, hence --copies.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libcap2-bin \
    && rm -rf /var/lib/apt/lists/* \
    && python -m venv --copies /opt/delaycast \
    && useradd --uid 10001 --user-group --home-dir /var/lib/delaycast --no-create-home delaycast \
    && install -d -o delaycast -g delaycast /var/lib/delaycast

COPY deploy/entrypoint.sh /opt/delaycast/sbin/delaycast
COPY . /usr/src/delaycast
# Docker hands no capability to a user other than root, so the interpreter carries CAP_NET_RAW as a file capability.
# That comes last: Podman builds without the capability, and so cannot start a program that carries it.
RUN chmod 755 /opt/delaycast/sbin/delaycast \
    && /opt/delaycast/bin/python -m pip install --no-cache-dir /usr/src/delaycast \
    && setcap cap_net_raw=ep /opt/delaycast/bin/python

# Every command then finds /etc/delaycast/config.toml and /var/lib/delaycast without a flag.
ENV PATH=/opt/delaycast/sbin:$PATH XDG_CONFIG_HOME=/etc XDG_STATE_HOME=/var/lib
USER 10001:10001
VOLUME /var/lib/delaycast
ENTRYPOINT ["delaycast"]
CMD ["run"]
