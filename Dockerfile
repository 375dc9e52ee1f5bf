# `make image` builds the last stage without Docker, with dist/ in place of the stage of that name.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG TARGETARCH
ARG VERSION=v0.0.0-dev
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    make image-programs PLATFORMS=linux/$TARGETARCH VERSION=$VERSION

FROM scratch AS dist
COPY --from=build /src/dist /

FROM scratch
ARG TARGETARCH
ARG VERSION=v0.0.0-dev
LABEL org.opencontainers.image.title=nearside
LABEL org.opencontainers.image.version=$VERSION
LABEL org.opencontainers.image.source=https://github.com/nearside-operator/nearside
LABEL org.opencontainers.image.licenses=Apache-2.0
COPY --from=dist /linux_$TARGETARCH/nearside /bin/nearside
COPY --from=dist /linux_$TARGETARCH/resource-topology-exporter /bin/resource-topology-exporter
COPY --from=dist /linux_$TARGETARCH/nearside-scheduler /bin/nearside-scheduler
COPY --from=dist /linux_$TARGETARCH/kubectl-numa /bin/kubectl-numa
USER 65532:65532
ENTRYPOINT ["/bin/nearside"]
