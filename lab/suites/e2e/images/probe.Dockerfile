FROM scratch
COPY probe /bin/probe
ENTRYPOINT ["/bin/probe"]
