# Sandboxes, workloads and the SDK's helpers. Scorecard passes only arguments, so there is no entrypoint.
FROM scratch
COPY busybox/bin /bin
USER 1001
CMD ["sleep", "2147483647"]
