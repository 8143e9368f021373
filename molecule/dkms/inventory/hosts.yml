---
all:
  hosts:
    debian:
      lab_extras: [dkms]
      lab_cards: [{vendor: nvidia, model: H100, driver: false}]
      accel_driver_repository:
        url: http://10.77.0.1:8080/debian
        suite: ./
        key: /run/accel-lab/work/repository/key.asc
