# Huawei's ascend-dmi, which may not be passed on. Build it with `appliance images build ascend-dmi`,
# which supplies source/ from --source: the folder that the site's ToolBox is installed in.
# The base is a CANN image for the host's chip, with the ops package, so it has no default.
ARG BASE

FROM $BASE AS toolbox
COPY source /usr/local/Ascend/toolbox
ENV PATH=/usr/local/Ascend/toolbox/latest/Ascend-DMI/bin:$PATH
RUN test -x /usr/local/Ascend/toolbox/latest/Ascend-DMI/bin/ascend-dmi
