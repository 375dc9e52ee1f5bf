# OLM's unpacker, and the empty index that `operator-sdk run bundle` starts from.
FROM scratch
LABEL operators.operatorframework.io.index.configs.v1=/configs
COPY opm /bin/opm
COPY grpc-health-probe /bin/grpc_health_probe
COPY busybox/bin /bin
COPY empty /configs
ENV TMPDIR=/dev/shm
USER 1001
ENTRYPOINT ["/bin/opm"]
