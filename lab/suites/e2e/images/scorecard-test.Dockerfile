FROM scratch
COPY scorecard-test /bin/scorecard-test
USER 1001
