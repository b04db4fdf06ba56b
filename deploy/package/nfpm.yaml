# The .deb and the .rpm. scripts/package sets the variables, and runs nfpm from the top of the checkout.
name: tidegate
version: ${VERSION}
arch: ${ARCH}
section: net
maintainer: Tidegate maintainers
homepage: https://github.com/tidegate/tidegate
description: |-
  Edge API gateway that says why
  Tidegate terminates TLS, authenticates and limits callers, sheds overload,
  moves users between releases, and gives a reason for every decision.
recommends: [ca-certificates]
umask: 0o022

contents:
  - { src: "dist/linux_${ARCH}/tidegate", dst: /usr/bin/tidegate, expand: true, file_info: { mode: 0o755 } }
  - { src: deploy/package/tidegate.service, dst: /usr/lib/systemd/system/tidegate.service, file_info: { mode: 0o644 } }
  # The service owns its settings and their folder, so that the console can replace the file.
  - { dst: /etc/tidegate, type: dir, file_info: { mode: 0o750, owner: tidegate, group: tidegate } }
  - src: deploy/package/tidegate.yaml
    dst: /etc/tidegate/tidegate.yaml
    type: config|noreplace
    file_info: { mode: 0o640, owner: tidegate, group: tidegate }
  # systemd reads this one as root, so it is outside the folder that the service can write.
  - { src: deploy/package/environment, dst: /etc/default/tidegate, type: config|noreplace, file_info: { mode: 0o600 } }
  - { dst: /usr/share/doc/tidegate, type: dir, file_info: { mode: 0o755 } }
  # Minimal systems leave documents out, but for these two kinds.
  - { src: dist/THIRD-PARTY-NOTICES.txt, dst: /usr/share/doc/tidegate/copyright, packager: deb, file_info: { mode: 0o644 } }
  - { src: dist/THIRD-PARTY-NOTICES.txt, dst: /usr/share/doc/tidegate/THIRD-PARTY-NOTICES.txt, type: license, packager: rpm, file_info: { mode: 0o644 } }
  - { src: dist/sbom.cdx.json, dst: /usr/share/doc/tidegate/sbom.cdx.json, file_info: { mode: 0o644 } }

scripts:
  preinstall: deploy/package/preinstall
  postinstall: deploy/package/postinstall
  preremove: deploy/package/preremove
  postremove: deploy/package/postremove

deb:
  predepends: [passwd]
rpm:
  buildhost: tidegate
overrides:
  rpm:
    depends: [/usr/sbin/useradd, /bin/sh]
