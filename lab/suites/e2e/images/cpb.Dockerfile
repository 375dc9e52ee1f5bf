# What OLM copies a bundle's files with.
FROM scratch
COPY busybox/bin /bin
COPY cpb /bin/cpb
USER 1001
