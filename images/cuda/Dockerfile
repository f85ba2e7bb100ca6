# The appliance's CUDA programs. Build it with `appliance images build cuda`, which supplies
# native/, and native/programs with a line for each: its name, then its arguments for nvcc.
ARG BASE=docker.io/nvidia/cuda:13.0.2-devel-ubuntu24.04
# The base's major release of CUDA. The image's label tells which drivers can run it.
ARG CUDA=13

FROM $BASE AS programs
ARG CUDA
# Machine code for each of these, and PTX for the last, which later GPUs compile for themselves.
ARG ARCHITECTURES="80 89 90 100 120"
RUN found=$(nvcc --version | sed -n 's/.*release \([0-9]*\)\..*/\1/p'); \
    [ -n "$found" ] || { echo "the base has no nvcc: use a -devel image"; exit 1; }; \
    [ "$found" = "$CUDA" ] || { echo "the base has CUDA $found: add --build-arg CUDA=$found"; exit 1; }
COPY native /native
WORKDIR /native
RUN set -ef; \
    for sm in $ARCHITECTURES; do targets="$targets -gencode arch=compute_$sm,code=sm_$sm"; done; \
    while read -r program arguments; do \
      nvcc --threads 0 $targets -gencode "arch=compute_$sm,code=compute_$sm" $arguments -o "/usr/local/bin/$program"; \
    done <programs
COPY gather.sh /
RUN bash /gather.sh $(sed 's|^|/usr/local/bin/|; s| .*||' programs)

FROM scratch
ARG CUDA
COPY --from=programs /out /
ENV PATH=/usr/local/bin:/usr/bin
# The revision is native.Revision.
LABEL appliance.cuda=$CUDA appliance.revision=2
