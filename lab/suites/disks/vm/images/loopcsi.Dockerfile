FROM scratch
COPY busybox/bin /bin
COPY e2fsprogs /
COPY loopcsi /usr/bin/loopcsi
COPY csi-provisioner /usr/bin/csi-provisioner
COPY csi-resizer /usr/bin/csi-resizer
