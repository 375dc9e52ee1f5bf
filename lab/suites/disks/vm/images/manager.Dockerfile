# The product's image without the programs that this suite does not run, which an emulated node is slow to unpack.
FROM scratch
COPY nearside /bin/nearside
USER 65532:65532
