# A sandbox in which root owns the binary, the shims and the policy, and the agent is another user.
# From the top of the checkout: docker build -f shims/Dockerfile .
ARG RUST=rust:1-bookworm
ARG BASE=debian:bookworm-slim

FROM $RUST AS build
COPY . /src
RUN install "$(/src/release/native.sh)" /usr/local/bin/askfirst

FROM $BASE
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates curl git && rm -rf /var/lib/apt/lists/*
COPY --from=build /usr/local/bin/askfirst /usr/local/bin/
RUN askfirst install --dir /opt/askfirst/shims --profile-d \
    && mkdir /etc/askfirst && printf 'version = 1\nlocked = true\n' >/etc/askfirst/policy.toml \
    && useradd --create-home agent
ENV ASKFIRST_SHIMS=/opt/askfirst/shims BASH_ENV=/opt/askfirst/shims/.bash_env PATH=/opt/askfirst/shims:$PATH
USER agent
WORKDIR /home/agent
