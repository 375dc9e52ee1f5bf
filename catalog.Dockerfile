# Serves the catalog that `make catalog-image` leaves in dist/, which is this file's build context.
FROM scratch
ARG TARGETARCH
LABEL operators.operatorframework.io.index.configs.v1=/configs
COPY linux_$TARGETARCH/opm /bin/opm
COPY linux_$TARGETARCH/grpc_health_probe /bin/grpc_health_probe
COPY catalog /configs
# opm needs room for a cache, and every runtime lets any user write here.
ENV TMPDIR=/dev/shm
USER 1001
ENTRYPOINT ["/bin/opm"]
CMD ["serve", "/configs"]
