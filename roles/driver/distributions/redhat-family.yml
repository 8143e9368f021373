---
family: RedHat
# By path, which finds the right one among kernel-devel, kernel-64k-devel and kernel-uek-devel.
headers: /usr/src/kernels/{kernel}
build_tools: {dkms: dkms, gcc: gcc, make: make, lspci: pciutils, ifconfig: net-tools}
