---
family: Debian
headers: linux-headers-{kernel}
build_tools: {dkms: dkms, gcc: gcc, make: make, lspci: pciutils, ifconfig: net-tools}
