# Put the .deb of a release beside this file. Any Debian or Ubuntu image will do as the base.
ARG BASE=debian:bookworm-slim
FROM $BASE
COPY askfirst_*.deb /tmp/
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl git /tmp/askfirst_*_"$(dpkg --print-architecture)".deb \
    && rm -rf /var/lib/apt/lists/* /tmp/askfirst_*.deb
# The user has no sudo, and so cannot loosen this policy or remove the guard.
RUN mkdir /etc/askfirst && printf 'version = 1\nlocked = true\nrun.seal = true\n' >/etc/askfirst/policy.toml \
    && askfirst install --dir /opt/askfirst/shims --profile-d \
    && useradd --create-home --shell /bin/bash dev
USER dev
RUN mkdir -p ~/.local/state
# Install your agent here.
