FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    go build -trimpath -o /out/ ./cmd/readback ./deploy/driver

# Playwright's driver needs a newer Node.js than this Debian has.
FROM node:24-bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates chromium curl fonts-liberation git \
    && rm -rf /var/lib/apt/lists/*
# A new volume takes its owner from the folder that it is mounted on.
RUN groupadd --gid 10001 readback \
    && useradd --uid 10001 --gid 10001 --create-home readback \
    && install -d -m 0700 -o readback -g readback /var/lib/readback /var/lib/nats
USER 10001:10001
WORKDIR /home/readback
RUN --mount=from=build,source=/out,target=/mnt/out /mnt/out/driver
COPY --from=build /out/readback /usr/local/bin/readback

ENV READBACK_DATA=/var/lib/readback
ENV READBACK_LISTEN=0.0.0.0:8420
VOLUME /var/lib/readback
EXPOSE 8420
# The check sends no token, and a certificate seldom names loopback.
HEALTHCHECK --interval=5s --timeout=5s --start-period=2m CMD curl --fail --silent --insecure --noproxy '*' "http${READBACK_TLS_CERT:+s}://127.0.0.1:8420/readyz"
ENTRYPOINT ["readback"]
CMD ["serve"]
