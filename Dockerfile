# The appliance's own image. docs/reference/dockerfiles.md says how to run it.
ARG GO=docker.io/library/golang:1.26
# The binary runs with the host's glibc, which must be no older than this image's: 2.28.
ARG COMPILER=docker.io/library/buildpack-deps:buster
ARG BASE=docker.io/library/debian:12-slim

FROM $GO AS go

FROM $COMPILER AS binary
COPY --from=go /usr/local/go /usr/local/go
ENV PATH=/usr/local/go/bin:$PATH
COPY . /src
RUN make -C /src build

FROM $BASE
COPY --from=binary /src/bin/appliance /opt/appliance/appliance
# With this set, the appliance tests the host whose root is mounted there, or refuses.
ENV APPLIANCE_HOST_ROOT=/host
ENTRYPOINT ["/opt/appliance/appliance"]
CMD ["--help"]
